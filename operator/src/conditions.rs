//! Standard conditions, and what they and Events say.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

/// Messages can quote a pod's log, and a status should stay small.
const MAX_MESSAGE_BYTES: usize = 2048;

/// The reason and message of a condition or an Event.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct StatusNote {
    pub(crate) reason: &'static str,
    pub(crate) message: String,
    pub(crate) is_warning: bool,
}

impl StatusNote {
    pub(crate) fn normal(reason: &'static str, message: impl ToString) -> Self {
        let mut message = message.to_string();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Self { reason, message, is_warning: false }
    }

    pub(crate) fn warning(reason: &'static str, message: impl ToString) -> Self {
        Self { is_warning: true, ..Self::normal(reason, message) }
    }
}

/// When an object was looked at, and which version of its spec.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) now: Timestamp,
    pub(crate) generation: Option<i64>,
}

impl Moment {
    /// In whole seconds, as Kubernetes stores times.
    pub(crate) fn of(object: &impl kube::Resource) -> Self {
        let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        Self { now, generation: object.meta().generation }
    }
}

/// Sets a condition, and says whether its reason is new. Its time moves only when its status does.
pub(crate) fn set(
    conditions: &mut Vec<Condition>,
    kind: &str,
    holds: bool,
    notice: &StatusNote,
    moment: Moment,
) -> bool {
    let mut new = Condition {
        type_: kind.into(),
        status: if holds { "True" } else { "False" }.into(),
        reason: notice.reason.into(),
        message: notice.message.clone(),
        last_transition_time: Time(moment.now),
        observed_generation: moment.generation,
    };
    let Some(old) = conditions.iter_mut().find(|condition| condition.type_ == kind) else {
        conditions.push(new);
        return true;
    };
    if old.status == new.status {
        new.last_transition_time = old.last_transition_time.clone();
    }
    std::mem::replace(old, new).reason != notice.reason
}

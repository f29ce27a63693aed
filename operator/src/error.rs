//! Why the operator could not do something.

/// Why the operator could not do something.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The API server said no.
    #[error("Kubernetes refused: {}", .0.message)]
    Refused(Box<kube::core::Status>),
    /// The API server could not be reached.
    #[error("cannot reach Kubernetes: {0}")]
    Kubernetes(String),
    /// The tuner said no, or could not be reached.
    #[error(transparent)]
    Tuner(#[from] ringtune_client::Error),
    /// Something cannot be done, however often it is tried.
    #[error("{0}")]
    Impossible(String),
    /// The operator must end.
    #[error("{0}")]
    Stopped(String),
}

impl Error {
    /// Every value of [`Error::reason`].
    pub(crate) const REASONS: [&str; 5] = ["Conflict", "Refused", "Kubernetes", "Tuner", "Other"];

    pub(crate) fn reason(&self) -> &'static str {
        let [conflict, refused, kubernetes, tuner, other] = Self::REASONS;
        match self {
            _ if self.is_conflict() => conflict,
            Self::Refused(_) => refused,
            Self::Kubernetes(_) => kubernetes,
            Self::Tuner(_) => tuner,
            Self::Impossible(_) | Self::Stopped(_) => other,
        }
    }

    /// Whether the same request would always be refused.
    pub(crate) fn is_permanent(&self) -> bool {
        match self {
            Self::Refused(status) => matches!(status.code, 400 | 413 | 422),
            Self::Tuner(ringtune_client::Error::Refused { status, .. }) => *status == 400,
            error => matches!(error, Self::Impossible(_)),
        }
    }

    /// Whether a role, a quota or a policy stands against it.
    pub(crate) fn is_forbidden(&self) -> bool {
        matches!(self, Self::Refused(status) if status.code == 403)
    }

    /// Whether the object exists already, or has changed since it was read.
    pub(crate) fn is_conflict(&self) -> bool {
        matches!(self, Self::Refused(status) if status.code == 409)
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            error => Self::Kubernetes(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Impossible(error.to_string())
    }
}

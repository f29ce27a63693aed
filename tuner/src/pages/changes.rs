//! What jobs get differently from two revisions.

use maud::{Markup, html};

use super::{format, parts};
use crate::{ChangeSubject, ProfileChange, SettingChange};

/// An import can change thousands of ranges.
const MAX_ROWS: usize = 200;

pub(super) fn of_profiles(changes: &[ProfileChange]) -> Markup {
    html! {
        @if changes.is_empty() { (none()) }
        @for change in changes { h3 { (format::shape(change.shape)) } (table(change)) }
    }
}

pub(super) fn none() -> Markup {
    html! { p.muted { "None: every call runs as it did." } }
}

pub(super) fn table(ProfileChange { changes, .. }: &ProfileChange) -> Markup {
    let rows = html! {
        @for SettingChange { subject, before, after } in changes.iter().take(MAX_ROWS) {
            tr {
                @if let ChangeSubject::Calls { collective, min_bytes, max_bytes } = subject {
                    td { (collective) small { (parts::size_range(min_bytes.0, max_bytes.0)) } }
                } @else { td.name { (subject) } }
                td.name { @if let Some(old) = before { del { (old) } } @else { span.muted { (subject.unset()) } } }
                td.name { @if let Some(new) = after { ins { (new) } } @else { span.muted { (subject.unset()) } } }
            }
        }
    };
    html! {
        (parts::table("Changes", &["What", "Before", "After"], rows))
        @if changes.len() > MAX_ROWS { p.caption { "These are the first " (MAX_ROWS) " of " (changes.len()) " changes." } }
    }
}

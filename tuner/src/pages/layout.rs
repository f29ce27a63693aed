//! What every page has around it.

use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, Render, html};
use sha2::{Digest, Sha256};

const STYLE: &str = concat!(include_str!("page.css"), include_str!("pictures.css"), include_str!("jobs.css"));
const SCRIPT: &str = concat!(include_str!("page.js"), include_str!("player.js"));
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 20 20'%3E\
    %3Ccircle cx='10' cy='10' r='7' fill='none' stroke='%232563eb' stroke-width='3'/%3E\
    %3Ccircle cx='15' cy='5' r='4' fill='%23f59e0b'/%3E%3C/svg%3E";

/// The Content-Security-Policy. A browser runs only this script, even if some text were not escaped.
pub(crate) static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] = [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; \
         connect-src 'self'; form-action 'self'; base-uri 'none'"
    )
});

/// How a document reaches the other pages, and how its commands reach the tuner's results.
#[derive(Debug, Clone)]
pub(crate) struct Site {
    /// The relative path to `/`, so that a proxy can serve the pages under any path. A saved report has no links.
    root: Option<String>,
    /// The flag that makes a command use the tuner's database, if that is a file.
    storage: Option<Arc<str>>,
    /// Whether the tuner has a token, without which it is read-only.
    pub(super) takes_writes: bool,
}

impl Site {
    pub(crate) fn seen_from(path: &str, storage: Option<Arc<str>>, takes_writes: bool) -> Self {
        let root = match path.matches('/').count() {
            ..=1 => "./".into(),
            depth => "../".repeat(depth - 1),
        };
        Self { root: Some(root), storage, takes_writes }
    }

    pub(crate) fn standalone(storage: Option<Arc<str>>) -> Self {
        Self { root: None, storage, takes_writes: false }
    }

    /// `ringtune` with these `arguments`, on the tuner's database. A URL stays out of the process list.
    pub(super) fn storage_command(&self, arguments: &str) -> String {
        const VARIABLES: &str = r#"RINGTUNE_URL= RINGTUNE_DATABASE_URL="${RINGTUNE_DATABASE_URL:?}""#;
        match &self.storage {
            Some(flag) => format!("ringtune {arguments} {flag}"),
            None => format!("{VARIABLES} ringtune {arguments}"),
        }
    }

    pub(super) fn href(&self, path: &str) -> Option<String> {
        Some(format!("{}{path}", self.root.as_ref()?))
    }

    /// `path` must be fit for a URL, as checked names are.
    pub(super) fn link(&self, path: &str, content: impl Render) -> Markup {
        html! { @if let Some(href) = self.href(path) { a href=(href) { (content) } } @else { (content) } }
    }
}

/// A page's own content. Each view makes one from stored values, and [`Page::render`] wraps it in the menu, the
/// style sheet and the script.
pub(crate) struct Page {
    pub(super) title: String,
    /// The path of the menu's entry that it belongs to.
    pub(super) section: &'static str,
    /// The seconds after which the script reloads it.
    pub(super) refresh: Option<u32>,
    pub(super) body: Markup,
}

impl Page {
    pub(crate) fn render(&self, site: &Site) -> String {
        let is_served = site.root.is_some();
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    @if !is_served { meta http-equiv="Content-Security-Policy" content=(*POLICY); }
                    title { (self.title) " · ringtune" }
                    link rel="icon" href=(ICON);
                    style { (PreEscaped(STYLE)) }
                }
                body data-served[is_served] {
                    header.masthead {
                        span.brand { (site.link("", html! { img src=(ICON) alt=""; "ringtune" })) }
                        @if is_served {
                            nav aria-label="Pages" {
                                @for (path, name) in [("", "Overview"), ("jobs", "Jobs"), ("sweeps", "Sweeps"), ("checks", "Fabric"), ("algorithms", "Algorithms")] {
                                    a href=[site.href(path)] aria-current=[(path == self.section).then_some("true")] { (name) }
                                }
                            }
                        }
                    }
                    div #offline role="status" hidden {}
                    main data-refresh=[self.refresh.filter(|_| is_served)] { (self.body) }
                    footer {
                        span { "ringtune " (env!("CARGO_PKG_VERSION")) }
                        @if is_served { (site.link("openapi.json", "API")) (site.link("metrics", "Metrics")) }
                    }
                    div #tip aria-hidden="true" hidden {}
                    script type="module" { (PreEscaped(SCRIPT)) }
                }
            }
        };
        document.into_string()
    }
}

pub(crate) fn failure(site: &Site, status: u16, detail: &str) -> Page {
    let (title, advice) = match status {
        404 => ("Not found", "Check the address, or start from a list."),
        400..500 => ("This cannot be shown", "Correct the address, or start from a list."),
        503 => (
            "The tuner cannot read its results",
            "Check that its database runs and can be reached. This page tries again by itself.",
        ),
        _ => ("Something went wrong", "The tuner's log has the cause."),
    };
    let mut letters = detail.chars();
    let body = html! {
        div.empty {
            h1 { (title) }
            p { @if let Some(first) = letters.next() { (first.to_ascii_uppercase()) } (letters.as_str()) "." }
            p { (advice) }
            p.actions { (site.link("", "All clusters")) (site.link("sweeps", "All sweeps")) }
        }
    };
    Page { title: title.into(), section: "none", refresh: (status == 503).then_some(5), body }
}

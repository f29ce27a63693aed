//! Finding sweeps and checks by a part of their ids.

use sqlx::AnyConnection;

use crate::Error;

/// What an id is of.
#[derive(Debug, Clone, Copy)]
pub(crate) enum IdKind {
    Sweep,
    Check,
}

impl IdKind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Sweep => "sweep",
            Self::Check => "check",
        }
    }
}

/// The ids that may begin or end with `word`, each with its cluster. One that is `word` itself comes alone.
pub(crate) async fn like(
    connection: &mut AnyConnection,
    kind: IdKind,
    word: &str,
) -> Result<Vec<(String, String)>, Error> {
    let [whole, part] = match kind {
        IdKind::Sweep => [
            "SELECT id, cluster FROM sweeps WHERE id = $1",
            "SELECT id, cluster FROM sweeps WHERE LOWER(id) LIKE $1 OR LOWER(id) LIKE $2 ORDER BY id DESC LIMIT 1000",
        ],
        IdKind::Check => [
            "SELECT id, cluster FROM checks WHERE id = $1",
            "SELECT id, cluster FROM checks WHERE LOWER(id) LIKE $1 OR LOWER(id) LIKE $2 ORDER BY id DESC LIMIT 1000",
        ],
    };
    if let Some(found) = sqlx::query_as(whole).bind(word).fetch_optional(&mut *connection).await? {
        return Ok(vec![found]);
    }
    let word = word.to_ascii_lowercase();
    Ok(sqlx::query_as(part).bind(format!("%{word}")).bind(format!("{word}%")).fetch_all(connection).await?)
}

//! From short ids to whole ones.

use ringtune_core::text::joined;

use super::Service;
use crate::Error;
use crate::ids::{abbreviates, may_be_short};
use crate::store::ids::{self, IdKind};

const MAX_NAMED_CANDIDATES: usize = 10;

impl Service {
    /// The id of the sweep that `word` is short for. Any other word comes back as it is.
    pub async fn sweep_id(&self, word: &str) -> Result<String, Error> {
        self.whole_id(IdKind::Sweep, word).await
    }

    /// The same for a check of the fabric.
    pub async fn check_id(&self, word: &str) -> Result<String, Error> {
        self.whole_id(IdKind::Check, word).await
    }

    pub(crate) async fn whole_id(&self, kind: IdKind, word: &str) -> Result<String, Error> {
        if !may_be_short(word) {
            return Ok(word.into());
        }
        let mut found = ids::like(&mut *self.store.acquire().await?, kind, word).await?;
        found.retain(|(id, _)| id == word || abbreviates(word, id));
        if found.len() <= 1 {
            return Ok(found.pop().map_or_else(|| word.into(), |(id, _)| id));
        }
        let named = found.iter().take(MAX_NAMED_CANDIDATES).map(|(id, cluster)| format!("{id} of {cluster}"));
        let more = if found.len() > MAX_NAMED_CANDIDATES { ", and more" } else { "" };
        Err(Error::Conflict(format!(
            "{word} is short for several {}s: {}{more}; give more of the id",
            kind.noun(),
            joined(named, ", ")
        )))
    }
}

//! Refuses a document that would cost far more to read than its length shows, before it is read.

use std::collections::HashMap;

use super::MAX_DOCUMENT_BYTES;
use super::events::{Anchor, Event, Events};

/// Room for the most workloads, each with the most tensors.
const MAX_VALUES: u64 = 500_000;
const DEEPEST: usize = 32;
/// The parser compares each of these directives with all earlier ones.
const MAX_TAG_DIRECTIVES: usize = 16;

/// What a part of a document comes to once its aliases are written out.
#[derive(Clone, Copy, Default)]
struct Weight {
    values: u64,
    bytes: u64,
}

fn too_many_values() -> String {
    format!("holds more than {MAX_VALUES} keys and values")
}

/// In JSON, one of these marks comes before every key and value but the first.
pub(super) fn check_marks(text: &str) -> Result<(), String> {
    let marks = text.bytes().filter(|byte| matches!(byte, b',' | b':' | b'[' | b'{')).count();
    if marks as u64 >= MAX_VALUES { Err(too_many_values()) } else { Ok(()) }
}

/// A syntax error passes, for the reader to describe. That stops where this does.
pub(super) fn check_yaml(text: &str) -> Result<(), String> {
    if text.matches("%TAG").nth(MAX_TAG_DIRECTIVES).is_some() {
        return Err(format!("has more than {MAX_TAG_DIRECTIVES} %TAG directives"));
    }
    let mut scale = Scale::default();
    Events::new(text)
        .try_for_each(|(event, line)| scale.take(event).map_err(|problem| format!("line {line}: {problem}")))
}

#[derive(Default)]
struct Scale {
    total: Weight,
    /// Each list or mapping that is open, and the total before it.
    open: Vec<(Option<Anchor>, Weight)>,
    /// An anchor has no weight until its value has ended.
    anchors: HashMap<Anchor, Option<Weight>>,
}

impl Scale {
    fn take(&mut self, event: Event) -> Result<(), String> {
        match event {
            Event::Open { anchor, bytes } => self.start(anchor, bytes)?,
            Event::Close => self.end(),
            Event::Scalar { anchor, bytes } => {
                self.start(anchor, bytes)?;
                self.end();
            }
            Event::Alias(anchor) => {
                let weight = self.anchors.get(&anchor).copied().flatten().ok_or_else(|| {
                    format!("*{} names no anchor whose value has ended", anchor.escape_ascii())
                })?;
                self.add(weight)?;
            }
            Event::Border => self.anchors = HashMap::new(),
        }
        Ok(())
    }

    fn start(&mut self, anchor: Option<Anchor>, bytes: u64) -> Result<(), String> {
        if self.open.len() == DEEPEST {
            return Err(format!("is nested more than {DEEPEST} levels deep"));
        }
        // After a name is used again, `serde_yaml` resolves it to the value of the next new anchor.
        if let Some(name) = anchor.as_ref().filter(|name| self.anchors.insert(name.to_vec(), None).is_some())
        {
            return Err(format!("the anchor &{} is set twice; rename one", name.escape_ascii()));
        }
        self.open.push((anchor, self.total));
        self.add(Weight { values: 1, bytes })
    }

    fn end(&mut self) {
        if let Some((Some(anchor), before)) = self.open.pop() {
            let Weight { values, bytes } = self.total;
            self.anchors
                .insert(anchor, Some(Weight { values: values - before.values, bytes: bytes - before.bytes }));
        }
    }

    fn add(&mut self, Weight { values, bytes }: Weight) -> Result<(), String> {
        self.total = Weight { values: self.total.values + values, bytes: self.total.bytes + bytes };
        if self.total.values > MAX_VALUES {
            return Err(format!("{}, with its aliases written out", too_many_values()));
        }
        if self.total.bytes > MAX_DOCUMENT_BYTES as u64 {
            return Err(format!(
                "is larger than {} MiB, with its aliases written out",
                MAX_DOCUMENT_BYTES >> 20
            ));
        }
        Ok(())
    }
}

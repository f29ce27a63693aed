//! The outline of a YAML text, one event at a time. `serde_yaml` uses the same parser, but shows
//! nothing of a document until all of it is in memory.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use unsafe_libyaml::{
    YAML_ALIAS_EVENT, YAML_MAPPING_END_EVENT, YAML_MAPPING_START_EVENT, YAML_NO_EVENT, YAML_SCALAR_EVENT,
    YAML_SEQUENCE_END_EVENT, YAML_SEQUENCE_START_EVENT, YAML_STREAM_END_EVENT, YAML_UTF8_ENCODING,
    yaml_event_delete, yaml_event_t, yaml_parser_delete, yaml_parser_initialize, yaml_parser_parse,
    yaml_parser_set_encoding, yaml_parser_set_input_string, yaml_parser_t,
};

/// The name of an anchor.
pub(super) type Anchor = Vec<u8>;

pub(super) enum Event {
    /// A list or a mapping starts. `bytes` is the length of its tag.
    Open {
        anchor: Option<Anchor>,
        bytes: u64,
    },
    Close,
    /// `bytes` is the length of its tag and its text.
    Scalar {
        anchor: Option<Anchor>,
        bytes: u64,
    },
    Alias(Anchor),
    /// A document starts or ends.
    Border,
}

/// Gives each event with its line, up to the end of the text or its first syntax error.
pub(super) struct Events<'a> {
    /// It points into itself, so it must not move.
    parser: Box<MaybeUninit<yaml_parser_t>>,
    text: PhantomData<&'a str>,
}

impl<'a> Events<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut parser = Box::<yaml_parser_t>::new_uninit();
        // SAFETY: the first call initialises the parser, and `text` is borrowed for as long as that lives.
        unsafe {
            assert!(yaml_parser_initialize(parser.as_mut_ptr()).ok, "out of memory");
            yaml_parser_set_encoding(parser.as_mut_ptr(), YAML_UTF8_ENCODING);
            yaml_parser_set_input_string(parser.as_mut_ptr(), text.as_ptr(), text.len() as u64);
        }
        Self { parser, text: PhantomData }
    }
}

impl Iterator for Events<'_> {
    type Item = (Event, u64);

    fn next(&mut self) -> Option<Self::Item> {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the parser is initialised. It fills the event when it succeeds, and that is freed once.
        unsafe {
            if !yaml_parser_parse(self.parser.as_mut_ptr(), raw.as_mut_ptr()).ok {
                return None;
            }
            let raw = raw.assume_init_mut();
            let event = outline(raw).map(|event| (event, raw.start_mark.line + 1));
            yaml_event_delete(raw);
            event
        }
    }
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        // SAFETY: the parser is initialised, and is not used again.
        unsafe { yaml_parser_delete(self.parser.as_mut_ptr()) }
    }
}

/// # Safety
/// The parser must have filled `raw`.
unsafe fn outline(raw: &yaml_event_t) -> Option<Event> {
    // SAFETY: the type says which part of the union is filled, and its names are null or end in a NUL.
    unsafe {
        let name = |start: *mut u8| (!start.is_null()).then(|| CStr::from_ptr(start.cast()).to_bytes());
        let anchor = |start| name(start).map(<[u8]>::to_vec);
        let length = |start| name(start).map_or(0, |tag| tag.len() as u64);
        let open = |start, tag| Event::Open { anchor: anchor(start), bytes: length(tag) };
        let data = &raw.data;
        Some(match raw.type_ {
            YAML_NO_EVENT | YAML_STREAM_END_EVENT => return None,
            YAML_SEQUENCE_START_EVENT => open(data.sequence_start.anchor, data.sequence_start.tag),
            YAML_MAPPING_START_EVENT => open(data.mapping_start.anchor, data.mapping_start.tag),
            YAML_SEQUENCE_END_EVENT | YAML_MAPPING_END_EVENT => Event::Close,
            YAML_SCALAR_EVENT => Event::Scalar {
                anchor: anchor(data.scalar.anchor),
                bytes: length(data.scalar.tag) + data.scalar.length,
            },
            YAML_ALIAS_EVENT => Event::Alias(anchor(data.alias.anchor)?),
            _ => Event::Border,
        })
    }
}

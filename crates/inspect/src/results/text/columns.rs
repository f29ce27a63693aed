//! The header of a table, which differs between releases, collectives and flags.

/// What a cell after the type, the operation and the root holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CellKind {
    Time,
    Algbw,
    Busbw,
    /// The number of wrong elements.
    Wrong,
    /// The largest deviation, which rounding keeps above 0.
    Error,
    Algorithm,
    Protocol,
    Channels,
    Other,
}

impl CellKind {
    pub(super) fn is_figure(self) -> bool {
        matches!(self, Self::Time | Self::Algbw | Self::Busbw | Self::Wrong | Self::Error)
    }
}

#[derive(Debug)]
pub(super) struct TableHeader {
    pub(super) has_op: bool,
    pub(super) has_root: bool,
    pub(super) has_cpu_times: bool,
    /// The first release printed milliseconds.
    pub(super) micros_per_unit: f64,
    pub(super) cells: Vec<CellKind>,
}

impl TableHeader {
    const MAX_COLUMNS: usize = 64;

    pub(super) fn parse(line: &str) -> Option<Self> {
        let line = line.to_ascii_lowercase();
        let words = line
            .split([' ', '\t', '|', ',', ';', '"'])
            .map(|word| word.split('(').next().unwrap_or_default());
        let names: Vec<_> =
            words.map(|word| word.trim_start_matches('#')).filter(|name| !name.is_empty()).collect();
        let names = &names[names.iter().position(|name| matches!(*name, "size" | "bytes"))?..];
        let (lead, rest) = names.split_at(names.iter().position(|name| matches!(*name, "time" | "cputime"))?);
        let column = |name: &&str| match *name {
            "time" | "cputime" => CellKind::Time,
            "algbw" => CellKind::Algbw,
            "busbw" => CellKind::Busbw,
            "wrong" => CellKind::Wrong,
            "error" | "res" => CellKind::Error,
            "algo" => CellKind::Algorithm,
            "proto" => CellKind::Protocol,
            "nchannels" | "channels" => CellKind::Channels,
            _ => CellKind::Other,
        };
        let cells: Vec<_> = rest
            .iter()
            .take_while(|name| **name != "timestamp")
            .take(Self::MAX_COLUMNS)
            .map(column)
            .collect();
        (lead.contains(&"type") && cells.contains(&CellKind::Algbw) && cells.contains(&CellKind::Busbw)).then(
            || Self {
                has_op: lead.contains(&"redop") || lead.contains(&"op"),
                has_root: lead.contains(&"root"),
                has_cpu_times: rest.contains(&"cputime"),
                micros_per_unit: if rest.contains(&"res") { 1e3 } else { 1.0 },
                cells,
            },
        )
    }

    /// The cells of a row without a header, which begins with this many `figures`.
    pub(super) fn guess(figures: usize) -> Option<Vec<CellKind>> {
        use CellKind::*;
        let plain = [Time, Algbw, Busbw, Wrong];
        let measures = match figures {
            4 | 8 => plain.repeat(figures / 4),
            // With the statistics of `-I`.
            16 => [plain, [Other; 4]].concat().repeat(2),
            _ => return None,
        };
        Some([&measures[..], &[Algorithm, Protocol, Channels]].concat())
    }
}

//! Races the engine against the MPI libraries, and prints the tables.

use ringtune_core::{DataType, Transport};

use crate::library::Library::Ringtune;
use crate::plan::Plan;
use crate::race::{Race, Spread};
use crate::request::{Method, Row};
use crate::table::{geometric_mean, print_head, print_row, size};

/// The fastest MPI's time over ours, for each row.
pub struct Ratios(Vec<(Row, Spread)>);

impl Ratios {
    pub fn mean(&self) -> f64 {
        self.mean_of(|_| true)
    }

    pub fn mean_of(&self, counts: impl Fn(&Row) -> bool) -> f64 {
        geometric_mean(self.0.iter().filter(|(row, _)| counts(row)).map(|(_, ratio)| ratio.median))
    }

    pub fn least(&self) -> f64 {
        self.0.iter().map(|(_, ratio)| ratio.median).fold(f64::INFINITY, f64::min)
    }

    /// A column for each collective, and a line for each size.
    fn print(&self, name: &str, sizes: usize) {
        let columns = Vec::from_iter(self.0.chunks(sizes));
        print_head([name.into()].into_iter().chain(columns.iter().map(|column| label(&column[0].0))));
        for line in 0..sizes {
            print_row(size(columns[0][line].0.bytes), columns.iter().map(|column| column[line].1));
        }
        let mean = |column: &&[(Row, Spread)]| geometric_mean(column.iter().map(|(_, ratio)| ratio.median));
        print_row("Geometric mean", columns.iter().map(|column| format!("{:.2}", mean(column))));
        println!("\n{name}, over all: {:.2}; least: {:.2}", self.mean(), self.least());
    }
}

fn label(row: &Row) -> String {
    format!("{}{}", row.collective, if row.in_place { " in place" } else { "" })
}

/// Runs each of `calls` at each of `sizes`. Returns the ratios of each of `methods`.
pub fn race<const N: usize>(
    plan: &Plan,
    (ranks, transport): (u32, Transport),
    calls: &[Row],
    sizes: &[usize],
    methods: [Method; N],
) -> [Ratios; N] {
    println!("f32, {ranks} ranks, {transport}. A ratio is the fastest MPI's time over ours.");
    let at_size = |call: &Row, bytes: &usize| {
        let whole = |bytes: usize| call.collective.whole_bytes(bytes as u64, ranks, DataType::F32) as usize;
        Row { bytes: Some(whole(*bytes)).filter(|bytes| *bytes > 0).unwrap_or(4 * ranks as usize), ..*call }
    };
    let rows = Vec::from_iter(calls.iter().flat_map(|call| sizes.iter().map(|bytes| at_size(call, bytes))));
    let name = |method: &Method| {
        let buffers = if method.shared_buffers { "Shared buffers" } else { "Own buffers" };
        method.candidate.map_or(buffers.into(), |candidate| format!("{buffers}, {candidate}"))
    };
    let tries =
        plan.tries.iter().flat_map(|one| methods.map(|method| Method { candidate: Some(*one), ..method }));
    let (peers, ours) = (plan.peers(ranks), Vec::from_iter(methods.into_iter().chain(tries)));
    let theirs = peers.iter().map(|peer| (*peer, Method::PLAIN));
    let contenders = Vec::from_iter(theirs.chain(ours.iter().map(|method| (&Ringtune, *method))));
    let results = Race { ranks, transport, effort: plan.effort, rows: &rows }.run(&contenders);

    let names = peers.iter().map(|peer| peer.name()).chain(ours.iter().map(name));
    print_head(["Microseconds".into()].into_iter().chain(names));
    let mut ratios = Vec::from_iter(ours.iter().map(|_| Ratios(Vec::new())));
    for (row, samples) in rows.iter().zip(&results) {
        let times = Vec::from_iter(samples.iter().map(|samples| Spread::of(samples.iter().copied())));
        print_row(
            format!("{}, {}", label(row), size(row.bytes)),
            times.iter().map(|time| format!("{time:#}")),
        );
        let fastest = (0..peers.len()).min_by(|a, b| times[*a].median.total_cmp(&times[*b].median)).unwrap();
        for (ratios, own) in ratios.iter_mut().zip(&samples[peers.len()..]) {
            ratios.0.push((*row, Spread::of_ratios(&samples[fastest], own)));
        }
    }
    ratios.iter().zip(&ours).for_each(|(ratios, method)| ratios.print(&name(method), sizes.len()));
    let mut ratios = ratios.into_iter();
    methods.map(|_| ratios.next().unwrap())
}

//! The player of algorithms. It shows how one moves its blocks, from the schedule that the engine runs.

mod diagram;
mod narration;

use diagram::{MAX_RANKS, ScheduleDiagram};
use maud::{Markup, Render, html};
use narration::Narrator;
use ringtune_core::{Algorithm, Collective, Invalid, Shape};
use ringtune_schedule::{Layout, Pattern, Schedule, trace};

use super::parts::{self, tile};
use super::{Page, Site, format};

/// A link from a result opens a diagram of at most this many ranks.
const MAX_LINKED_RANKS: u32 = 8;

/// `content`, linked to the diagram of `algorithm`. NCCL's schedules are its own, so they have none.
pub(super) fn link(
    site: &Site,
    shape: Shape,
    collective: Collective,
    algorithm: Algorithm,
    content: impl Render,
) -> Markup {
    if !shape.backend.capabilities().runs_schedules {
        return html! { (content) };
    }
    let (ranks, nodes) = (shape.ranks.clamp(2, MAX_LINKED_RANKS), shape.nodes);
    // Where each node has one rank, the groups are racks, whose number the shape does not tell.
    let groups = if nodes < ranks { format!("&nodes={nodes}") } else { String::new() };
    site.link(
        &format!("algorithms?collective={collective}&algorithm={algorithm}&ranks={ranks}{groups}"),
        content,
    )
}

/// What is left out gets a default.
pub(crate) struct AlgorithmQuery {
    pub(crate) collective: Option<Collective>,
    pub(crate) algorithm: Option<Algorithm>,
    pub(crate) ranks: Option<u32>,
    pub(crate) nodes: Option<u32>,
}

pub(crate) fn page(site: &Site, query: AlgorithmQuery) -> Result<Page, Invalid> {
    let (collective, ranks) = (query.collective.unwrap_or(Collective::AllReduce), query.ranks.unwrap_or(4));
    let offered = Algorithm::for_collective(collective);
    // The form sends the old algorithm with a new collective.
    let algorithm = query.algorithm.filter(|one| offered.contains(one)).unwrap_or(offered[0]);
    if !(2..=MAX_RANKS).contains(&ranks) {
        return Err(Invalid::new("ranks", format!("{ranks} cannot be drawn; choose from 2 to {MAX_RANKS}")));
    }
    let has_nodes = algorithm == Algorithm::Hierarchical;
    let nodes = if has_nodes { query.nodes.unwrap_or(2).clamp(1, ranks) } else { 1 };
    let groups: Vec<_> =
        (0..nodes).map(|node| Vec::from_iter(node * ranks / nodes..(node + 1) * ranks / nodes)).collect();
    let pattern = Pattern {
        receiver: (collective == Collective::SendRecv).into(),
        ..Pattern::new(collective, algorithm)
    };
    let frames = trace(&Schedule::new(pattern, &Layout::grouped(&groups)?)?)?;

    let blocks = frames[0].holdings[0].len() as u32;
    let transfers = || frames.iter().flat_map(|frame| &frame.transfers);
    let sent_by =
        |rank| transfers().filter(|one| one.from == rank).map(|one| one.blocks.len()).sum::<usize>();
    let most_sent = (0..ranks).map(sent_by).max().unwrap_or(0) as f64 / f64::from(blocks);
    let diagram = ScheduleDiagram::new(&frames[0], &groups);
    let title = format!("{collective} by {algorithm}");
    let body = html! {
        (parts::heading(&[], &title, "Drawn from the schedule that ringtune's engine runs. NCCL's own are not shown."))
        form.card.choices action=[site.href("algorithms")] autocomplete="off" {
            (choice("Collective", "collective", Collective::ALL.iter().copied(), collective))
            (choice("Algorithm", "algorithm", offered.iter().copied(), algorithm))
            (choice("Ranks", "ranks", 2..=MAX_RANKS, ranks))
            @if has_nodes { (choice("Nodes", "nodes", 1..=ranks, nodes)) }
            noscript { button { "Show" } }
        }
        @if let Some(asked) = query.algorithm.filter(|asked| *asked != algorithm) {
            p.muted { "The engine has no " (asked) " for " (collective) ", so this is " (algorithm) "." }
        }
        div.tiles {
            (tile("Steps", frames.len() - 1, "each waits for the one before"))
            (tile("Messages", transfers().count(), "from all ranks together"))
            (tile("Most sent by a rank", format::factor(most_sent), "the whole buffer"))
            (tile("Blocks", blocks, "that the buffer is cut into"))
        }
        section.card #schedule {
            header { h2 { "Step by step" } }
            p.muted {
                "Each box is a block of a rank's buffer, and has a stripe for every rank whose data it holds. "
                "A solid arrow is reduced with what the receiver has, and a dashed one is copied. "
                "A long buffer goes through these steps a chunk at a time, on each channel."
            }
            div.stepper {
                @for (step, label) in [(-1, "Back"), (1, "Next"), (0, "All steps")] { button type="button" data-step=(step) { (label) } }
                span #position {}
                span.muted.wide { "The left and right arrow keys step too." }
            }
            div.scroll role="group" aria-label="The schedule" tabindex="0" { (diagram.draw(&title, &frames)) }
            (Narrator { collective, algorithm, frames: &frames }.steps())
        }
    };
    Ok(Page { title, section: "algorithms", refresh: None, body })
}

fn choice<T: PartialEq + ToString>(
    label: &str,
    name: &str,
    options: impl Iterator<Item = T>,
    chosen: T,
) -> Markup {
    html! {
        label { (label) select name=(name) { @for one in options { option selected[one == chosen] { (one.to_string()) } } } }
    }
}

//! A traced schedule as a picture.

use maud::{Markup, html};
use ringtune_schedule::{Contributors, Frame, TracedMessage};

/// More would not fit a screen.
pub(super) const MAX_RANKS: u32 = 16;
/// Each is visible on light and dark backgrounds, and differs clearly from the next.
const RANK_COLOURS: [&str; MAX_RANKS as usize] = [
    "#3b7ddd", "#e8902a", "#2aa68f", "#d6558f", "#8f6ad9", "#86ab32", "#dc5648", "#35add1", "#b8862f",
    "#5a67d8", "#3fa34d", "#b557c4", "#c9b21f", "#6f8fa6", "#e57f6b", "#a0745a",
];
/// A diagram of up to this many ranks is scaled to fit a phone. Larger ones scroll.
const MAX_FITTED_RANKS: u32 = 4;
const LABEL_WIDTH: u32 = 60;
const GAP: u32 = 20;
const TOP: u32 = 26;
const CELL_HEIGHT: u32 = 32;
const ROW: u32 = 96;

fn colour(rank: u32) -> &'static str {
    RANK_COLOURS[rank as usize]
}

/// Ranks are columns, and time runs down.
pub(super) struct ScheduleDiagram<'a> {
    ranks: u32,
    blocks: u32,
    /// The width of a block, and that of a rank's column with the gap after it.
    cell: u32,
    pitch: u32,
    groups: &'a [Vec<u32>],
}

impl<'a> ScheduleDiagram<'a> {
    pub(super) fn new(start: &Frame, groups: &'a [Vec<u32>]) -> Self {
        let (ranks, blocks) = (start.holdings.len() as u32, start.holdings[0].len() as u32);
        let width = if ranks <= MAX_FITTED_RANKS { 540 } else { 1040 };
        let pitch = (width / ranks).max(blocks * 9 + GAP).max(64);
        Self { ranks, blocks, cell: (pitch - GAP) / blocks, pitch, groups }
    }

    fn left(&self, rank: u32, block: u32) -> u32 {
        LABEL_WIDTH + rank * self.pitch + block * self.cell
    }

    pub(super) fn draw(&self, title: &str, frames: &[Frame]) -> Markup {
        let (width, height) = (
            self.left(self.ranks - 1, self.blocks) + 12,
            TOP + ROW * (frames.len() as u32 - 1) + CELL_HEIGHT + 2,
        );
        let middle = |rank| (self.left(rank, 0) + self.left(rank, self.blocks)) / 2;
        let mut contents: Vec<_> =
            frames.iter().flat_map(|frame| frame.holdings.iter().flatten().copied()).collect();
        contents.sort_unstable();
        contents.dedup();
        html! {
            svg.schedule.fitted[self.ranks <= MAX_FITTED_RANKS] role="img" aria-label=(title) width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) } data-row=(ROW) {
                defs {
                    marker #head viewBox="0 0 8 8" refX="7" refY="4" markerWidth="5" markerHeight="5" orient="auto" { path d="M0 0L8 4L0 8z" {} }
                    @for held in contents { (self.block(held)) }
                }
                @for group in &self.groups[1..] {
                    @let x = (self.left(group[0] - 1, self.blocks) + self.left(group[0], 0)) / 2;
                    line.border x1=(x) x2=(x) y1="0" y2=(height) {}
                }
                @for rank in 0..self.ranks {
                    text x=(middle(rank)) y="16" text-anchor="middle" { tspan fill=(colour(rank)) { "■ " } "Rank " (rank) }
                }
                @for (step, frame) in (0_u32..).zip(frames) {
                    @let (top, name) = (TOP + step * ROW, if step == 0 { "Start".into() } else { format!("Step {step}") });
                    g.frame {
                        text x="0" y=(top + CELL_HEIGHT / 2 + 4) { (name) }
                        @for (rank, holding) in (0..).zip(&frame.holdings) { @for (block, held) in (0..).zip(holding) {
                            use href={ "#held" (held) } x=(self.left(rank, block)) y=(top) {}
                        } }
                        @for transfer in &frame.transfers { (self.arrow(transfer, top)) }
                    }
                }
            }
        }
    }

    fn block(&self, held: Contributors) -> Markup {
        let stripe = f64::from(CELL_HEIGHT) / f64::from(self.ranks);
        html! {
            g id={ "held" (held) } {
                rect.box width=(self.cell - 2) height=(CELL_HEIGHT) {}
                @for rank in (0..self.ranks).filter(|rank| held >> rank & 1 == 1) {
                    rect y=(format!("{:.2}", f64::from(rank) * stripe)) width=(self.cell - 2) height=(format!("{stripe:.2}")) fill=(colour(rank)) {}
                }
            }
        }
    }

    /// From the blocks in the row above, to those in the row at `top`. A bar at each end spans a message's blocks.
    fn arrow(&self, TracedMessage { from, to, blocks, reduces }: &TracedMessage, top: u32) -> Markup {
        let span = |rank, side: usize| {
            let places = blocks.iter().map(|places| places[side]);
            [
                self.left(rank, places.clone().min().unwrap_or(0)),
                self.left(rank, places.max().unwrap_or(0) + 1) - 2,
            ]
        };
        let ([from_left, from_right], [to_left, to_right]) = (span(*from, 0), span(*to, 1));
        let (start, end, bend) = (top + CELL_HEIGHT + 3 - ROW, top - 3, (ROW - CELL_HEIGHT) / 2);
        let (x1, x2) = ((from_left + from_right) / 2, (to_left + to_right) / 2);
        let places = Vec::from_iter(blocks.iter().map(|[position, _]| position.to_string())).join(", ");
        let tip = format!(
            "Rank {from} sends block{} {places} to rank {to}, which {} it",
            if blocks.len() > 1 { "s" } else { "" },
            if *reduces { "reduces" } else { "copies" }
        );
        html! {
            g.transfer.copied[!reduces] stroke=(colour(*from)) data-tip=(tip) {
                path d={ "M" (from_left) " " (start) "H" (from_right) "M" (to_left) " " (end) "H" (to_right) } {}
                path.flight d={ "M" (x1) " " (start) "C" (x1) " " (start + bend) " " (x2) " " (end - bend - 8) " " (x2) " " (end - 1) } marker-end="url(#head)" {}
            }
        }
    }
}

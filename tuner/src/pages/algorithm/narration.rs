//! Each step of a schedule in words: who sends what to whom, and why.

use maud::{Markup, html};
use ringtune_core::text::ranges;
use ringtune_core::{Algorithm, Collective};
use ringtune_schedule::{Contributors, Frame, TracedMessage};

/// Tells the story of one traced schedule.
pub(super) struct Narrator<'a> {
    pub(super) collective: Collective,
    pub(super) algorithm: Algorithm,
    pub(super) frames: &'a [Frame],
}

/// As in `rank 3` or `ranks 0-2, 5`.
fn listed(noun: &str, mut numbers: Vec<u32>) -> String {
    numbers.sort_unstable();
    format!("{noun}{} {}", if numbers.len() == 1 { "" } else { "s" }, ranges(&numbers).replace(',', ", "))
}

impl Narrator<'_> {
    pub(super) fn steps(&self) -> Markup {
        html! {
            div #narration aria-live="polite" { @for step in 0..self.frames.len() {
                div.told {
                    @if step == 0 { p { b { "Start. " } (self.goal()) " " (self.idea()) } } @else {
                        p { b { "Step " (step) ". " } (self.purpose(step)) }
                        ul { @for sentence in self.messages(step) { li { (sentence) } } }
                    }
                }
            } }
        }
    }

    fn ranks(&self) -> u32 {
        self.frames[0].holdings.len() as u32
    }

    fn is_complete(&self, held: Contributors) -> bool {
        held.count_ones() == self.ranks()
    }

    fn goal(&self) -> &'static str {
        match self.collective {
            Collective::AllReduce => "Each rank has its own data, and all need the reduction of all.",
            Collective::ReduceScatter => "Each rank has its own data, and needs one block of the reduction.",
            Collective::Reduce => "Each rank has its own data, and rank 0 needs the reduction of all.",
            Collective::AllGather => "Each rank has one block, and all need every block.",
            Collective::Broadcast => "Rank 0 has the data, and all need it.",
            Collective::AllToAll => "Each rank has one block for each other rank.",
            Collective::Barrier => "No rank may go on before it knows that all have arrived.",
            _ => "One rank has the data, and another needs it.",
        }
    }

    /// Why ranks have the peers that they have.
    fn idea(&self) -> &'static str {
        match self.algorithm {
            Algorithm::Ring => "Each rank sends only to the next, so all links carry the same load at once.",
            Algorithm::Tree => {
                "Data moves along a binary tree, so the steps grow only with the logarithm of the ranks."
            }
            Algorithm::DoubleBinaryTree => {
                "Two trees carry half each, so a rank that is an idle leaf in one works in the other."
            }
            Algorithm::RecursiveDoubling => {
                "Partners at doubling distances exchange what they have, which takes few steps."
            }
            Algorithm::RecursiveHalving => {
                "Partners at halving distances exchange half of what is left, so little is sent."
            }
            Algorithm::HalvingDoubling => {
                "Partners exchange ever smaller halves to reduce, and ever larger ones to spread the result."
            }
            Algorithm::ReduceBroadcast => {
                "One rank reduces everything and sends it back. That takes two steps, but its link carries it all."
            }
            Algorithm::OneShot => {
                "Every rank sends everything to every other. That takes one step, but the most bytes."
            }
            Algorithm::TwoShot => "Each rank collects and reduces one block, and then sends it to all.",
            Algorithm::Direct => "Data goes straight to where it is needed, so no rank passes anything on.",
            Algorithm::Chain => "Data moves along a line of ranks, so a long buffer keeps every link busy.",
            Algorithm::Hierarchical => {
                "Ranks work within their node first, so that little crosses the slower links between nodes."
            }
            _ => "",
        }
    }

    /// Whether `message` carries blocks that need no more reducing.
    fn is_finished(&self, step: usize, message: &TracedMessage) -> bool {
        let before = &self.frames[step - 1].holdings[message.from as usize];
        !message.reduces && message.blocks.iter().all(|[place, _]| self.is_complete(before[*place as usize]))
    }

    /// The ranks whose data all blocks of `message` hold at its receiver, once the step is over.
    fn joined(&self, step: usize, message: &TracedMessage) -> Contributors {
        let after = &self.frames[step].holdings[message.to as usize];
        message.blocks.iter().fold(Contributors::MAX, |common, [_, place]| common & after[*place as usize])
    }

    fn purpose(&self, step: usize) -> &'static str {
        let transfers = &self.frames[step].transfers;
        let finished = transfers.iter().filter(|one| self.is_finished(step, one)).count();
        match self.collective {
            Collective::Barrier => "Ranks pass on what they know of who has arrived.",
            Collective::AllToAll => "Blocks go to the ranks that they are meant for.",
            other if !other.reduces() => "Blocks go to ranks that still lack them.",
            _ if finished == transfers.len() => {
                "Finished blocks go to ranks that still lack them, so nothing is reduced."
            }
            _ if finished > 0 => "Some blocks are still being reduced, while finished ones are passed on.",
            _ if transfers.iter().all(|one| self.is_complete(self.joined(step, one))) => {
                "These blocks get the last data that they lack, which finishes them."
            }
            _ => "Each receiver reduces what it gets, so that those blocks hold the data of more ranks.",
        }
    }

    /// One sentence for each message, or for several of one rank that differ only in their receivers.
    fn messages(&self, step: usize) -> Vec<String> {
        let mut told = Vec::<(u32, String, String, Vec<u32>)>::new();
        for message in &self.frames[step].transfers {
            let what = listed("block", message.blocks.iter().map(|[place, _]| *place).collect());
            let own = (message.from, what, self.reason(step, message));
            match told.iter_mut().find(|(from, what, why, _)| (from, what, why) == (&own.0, &own.1, &own.2)) {
                Some((.., receivers)) => receivers.push(message.to),
                None => told.push((own.0, own.1, own.2, vec![message.to])),
            }
        }
        let sentence = |(from, what, why, receivers): (u32, String, String, Vec<u32>)| {
            let what = if self.collective == Collective::Barrier { "a signal" } else { &what };
            format!("Rank {from} sends {what} to {}, {why}.", listed("rank", receivers))
        };
        told.into_iter().map(sentence).collect()
    }

    /// What the receiver does with `message`.
    fn reason(&self, step: usize, message: &TracedMessage) -> String {
        let (joined, is_finished) = (self.joined(step, message), self.is_finished(step, message));
        let owners = listed("rank", (0..self.ranks()).filter(|rank| joined >> rank & 1 == 1).collect());
        match self.collective {
            Collective::Barrier if is_finished => "to say that all have arrived".into(),
            Collective::Barrier => "to say who has arrived so far".into(),
            Collective::AllToAll => {
                let places = message.blocks.iter().map(|[_, place]| *place);
                format!("to be kept as {}", listed("block", places.collect()))
            }
            other if !other.reduces() => "to be copied into place".into(),
            _ if is_finished => "to hand over the finished result".into(),
            _ if self.is_complete(joined) => "to be reduced into the finished result".into(),
            _ if message.reduces => format!("to be reduced, which joins the data of {owners}"),
            _ => "to be reduced with what comes next".into(),
        }
    }
}

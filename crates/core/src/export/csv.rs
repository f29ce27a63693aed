//! The table of NVIDIA's example tuner. It holds only numbers and fixed words.
//!
//! That tuner takes the first row that matches, and runs a call that none matches on one channel.
//! It has no way to leave a call alone. So the rules are followed by what NCCL was seen to choose,
//! and those by rows that match everything. Channels of 0 leave the count to NCCL.

use crate::{Algorithm, Candidate, Fingerprint, NCCL_COLLECTIVES, Profile, Protocol, Rule, Selection, Size};

const PREAMBLE: &str = "\
# Use the example tuner of NCCL 2.30.3 or later: earlier ones misread the cost table.
# collective,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks
";
/// The example tuner reads sizes as unsigned, but a spreadsheet keeps only this many digits.
const LARGEST: u64 = 999_999_999_999_999;
/// Up to here, a call that nothing is known about gets the low-latency protocol.
const SMALL: u64 = 64 << 10;

/// The file's text, after its heading.
pub(super) fn render(selection: &Selection<'_>) -> String {
    let mut text = PREAMBLE.to_owned();
    if !selection.env.is_empty() {
        text += "# The rules were confirmed under the variables in the profile's env. Set those too.\n";
    }
    for profile in &selection.profiles {
        let shape = format!("{},{}", profile.nodes, profile.ranks);
        let is_confirmed = profile.rules.iter().all(|rule| !rule.unconfirmed);
        let gains = if is_confirmed { "Confirmed gains" } else { "Gains, not all of them confirmed," };
        text += &format!("# {gains} for {} ranks on {} node(s)\n", profile.ranks, profile.nodes);
        // A row must name a protocol, and an imported run may not tell which one gave its gain.
        let fits = |rule: &&Rule| rule.protocol.is_some() || profile.fact(Fingerprint::SOURCE).is_none();
        text.extend(profile.rules.iter().filter(fits).map(|rule| row(rule, &shape)));
        text += "# What NCCL chose at the nearest size that was measured\n";
        text.extend(widened_defaults(profile).map(|rule| row(&rule, &shape)));
    }
    text += "# Not measured: all other calls. The ringtune plugin would leave these to NCCL.\n";
    for collective in NCCL_COLLECTIVES {
        for (max, protocol) in [(SMALL, Protocol::LL), (LARGEST, Protocol::Simple)] {
            let ring = Rule::new(collective, Size(0), Size(max), Candidate::new(Algorithm::Ring));
            text += &row(&Rule { protocol: Some(protocol), ..ring }, "-1,-1");
        }
    }
    text
}

/// Each collective's first default reaches down to nothing, and its last up without end.
fn widened_defaults(profile: &Profile) -> impl Iterator<Item = Rule> {
    profile.defaults.iter().map(|rule| {
        let mut siblings = profile.defaults.iter().filter(|other| other.collective == rule.collective);
        let is_first = siblings.clone().all(|other| other.min_bytes >= rule.min_bytes);
        let is_last = siblings.all(|other| other.max_bytes <= rule.max_bytes);
        Rule {
            min_bytes: if is_first { Size(0) } else { rule.min_bytes },
            max_bytes: if is_last { Size(LARGEST) } else { rule.max_bytes },
            ..rule.clone()
        }
    })
}

fn row(rule: &Rule, shape: &str) -> String {
    let algorithm = match rule.algorithm {
        Algorithm::CollNetDirect => "collnet_direct",
        Algorithm::CollNetChain => "collnet_chain",
        Algorithm::NVLSTree => "nvls_tree",
        other => other.name(),
    };
    let (min, max) = (rule.min_bytes.0.min(LARGEST), rule.max_bytes.0.min(LARGEST));
    let (protocol, channels) = (rule.protocol.unwrap_or(Protocol::Simple), rule.channels.unwrap_or(0));
    format!("{},{min},{max},{algorithm},{protocol},{channels},{shape}\n", rule.collective)
        .to_ascii_lowercase()
}

//! `ringtune predict`.

use ringtune_core::text::{counted, joined};
use ringtune_core::{Collective, Invalid, MAX_RANKS, Size};
use ringtune_schedule::{Layout, LinkCost};
use ringtune_tuner::{FittedLink, LinkRates, NodeRates, SharedFit};
use serde_json::json;

use super::prices::{self, PricedCall};
use super::quantity;
use crate::console;
use crate::source::ResultSource;
use crate::table::time;

#[derive(clap::Args)]
#[command(
    after_help = "Without --latency and --bandwidth, the links are those that a stored sweep measured."
)]
pub struct Arguments {
    /// The collective, as in all_reduce
    collective: Collective,
    /// The size of the whole buffer, as in 64Mi
    size: Size,
    /// The ranks on all nodes together, up to 16384
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=i64::from(MAX_RANKS)))]
    ranks: u32,
    /// The time of one message, as in 5us
    #[arg(long, value_name = "TIME", value_parser = quantity::time, requires = "bandwidth")]
    latency: Option<f64>,
    /// What each rank can send, as in 25GB/s or 200Gbit/s
    #[arg(long, value_name = "RATE", value_parser = quantity::rate, requires = "latency")]
    bandwidth: Option<f64>,
    /// How fast a rank reduces [default: at no cost]
    #[arg(long, value_name = "RATE", value_parser = quantity::rate, requires = "latency")]
    reduce_rate: Option<f64>,
    /// What each rack's trunk carries, as in 400Gbit/s [default: no trunk holds ranks back]
    #[arg(long, value_name = "RATE", value_parser = quantity::rate, requires_all = ["latency", "rack_ranks"])]
    trunk: Option<f64>,
    /// The ranks in each rack, which share its trunk
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_RANKS)), requires = "trunk")]
    rack_ranks: Option<u32>,
    /// The sweep's nodes by name, in the order of the job's ranks [default: the sweep's own order]
    #[arg(long, value_name = "NODE,...", value_delimiter = ',', conflicts_with = "latency")]
    order: Vec<String>,
    /// The id or name of the sweep to fit the link to [default: the cluster's latest]
    #[arg(long, conflicts_with = "latency")]
    sweep: Option<String>,
    #[command(flatten)]
    source: ResultSource,
    /// Print the prediction as JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    /// The link in the flags, and any racks.
    fn given(&self) -> Option<(LinkCost, Option<SharedFit>)> {
        let (latency_us, rate) = self.latency.zip(self.bandwidth)?;
        let us_per_reduced_byte = self.reduce_rate.map_or(0.0, |rate| 1e6 / rate);
        let shared = self.rack_ranks.map(|ranks| {
            let node =
                |rank| NodeRates { name: format!("rank {rank}"), rack: 0, sends: rate, receives: rate };
            let rates = LinkRates {
                nodes: (0..ranks).map(node).collect(),
                trunks: vec![self.trunk],
                burst_bytes: 0.0,
                ranks_per_node: 1,
            };
            SharedFit { rates, latency_us, us_per_reduced_byte }
        });
        Some((LinkCost { latency_us, us_per_byte: 1e6 / rate, us_per_reduced_byte }, shared))
    }

    /// Puts the nodes of `shared` in the order that was asked for.
    fn reorder(&self, shared: Option<&mut SharedFit>) -> Result<(), Invalid> {
        let refuse = |problem: String| Invalid::new("--order", problem);
        let rates = match shared {
            _ if self.order.is_empty() => return Ok(()),
            None => return Err(refuse("needs a sweep that measured the links between its nodes".into())),
            Some(shared) => &mut shared.rates,
        };
        let known = joined(rates.nodes.iter().take(8).map(|node| node.name.escape_debug()), ", ");
        let mut ordered = Vec::new();
        for name in &self.order {
            let node = rates.nodes.extract_if(.., |node| node.name == name.trim()).next();
            ordered.push(node.ok_or_else(|| {
                refuse(format!("{name:?} is listed twice, or is none of the sweep's nodes, such as {known}"))
            })?);
        }
        let room = ordered.len() as u32 * rates.ranks_per_node;
        if room < self.ranks && !rates.nodes.is_empty() {
            return Err(refuse(format!("has room for {room} of the {} ranks; list more nodes", self.ranks)));
        }
        rates.nodes = ordered;
        Ok(())
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { collective, size, ranks, ref sweep, ref source, json, .. } = arguments;
    let ((mut link, mut shared), fitted) = match arguments.given() {
        Some(given) => (given, None),
        None => {
            let fitted: FittedLink = source.ask("fit", &json!({"sweep": sweep}), async |service| {
                service.fit(&source.cluster, sweep.as_deref()).await
            })?;
            ((fitted.link(), fitted.shared.clone()), Some(fitted))
        }
    };
    arguments.reorder(shared.as_mut())?;
    // Ranks of one node use none of the links that were probed.
    let shared = shared.filter(|shared| ranks > shared.rates.ranks_per_node);
    let shown_link = json!({"latencyUs": link.latency_us, "usPerByte": link.us_per_byte, "usPerReducedByte": link.us_per_reduced_byte});
    if let Some(SharedFit { us_per_reduced_byte, .. }) = shared {
        link = LinkCost { latency_us: 0.0, us_per_byte: 0.0, us_per_reduced_byte };
    }
    let links = shared.as_ref().map(|shared| shared.links().resized(ranks));
    let bound = links.as_ref().and_then(|links| links.bound(collective, |_| 0)).filter(|_| size.0 > 0);
    let bound = bound
        .zip(shared.as_ref())
        .map(|(bound, shared)| (bound.us_per_byte * size.0 as f64, shared.rates.describe(bound)));
    let own_order = links.as_ref().map_or_else(|| Layout::flat(ranks), |links| links.layout(false));
    let has_trunks = links.as_ref().filter(|links| links.trunks.iter().any(|rate| rate.is_finite()));
    let rack_order = has_trunks
        .map(|links| links.layout(true))
        .filter(|racks| racks.groups().count() > 1 && *racks != own_order);
    let pricing = PricedCall {
        collective,
        bytes: size.0,
        link,
        shared: links,
        bound_us: bound.as_ref().map(|(time, _)| *time),
    };
    let (prices, by_rack) = (pricing.prices(&own_order), rack_order.map(|layout| pricing.prices(&layout)));
    if json {
        let bound = bound.map(|(time, cut)| json!({"timeUs": time, "cut": cut}));
        return console::print_json(&json!({
            "prediction": true, "collective": collective, "bytes": size, "ranks": ranks, "link": shown_link, "fit": fitted,
            "algorithms": prices, "inRackOrder": by_rack, "bound": bound,
        }));
    }
    let basis = match &shared {
        Some(shared) => describe_shared(shared, ranks, fitted.as_ref()),
        None => describe(link, fitted.as_ref()),
    };
    let bound = bound
        .map_or(String::new(), |(micros, cut)| format!("\nThe bound is {} us, set by {cut}.", time(micros)));
    let by_rack = by_rack.map_or(String::new(), |prices| {
        format!(
            "\n\nWith each rack's ranks as a group, as under a rule with nodeOrder:\n{}",
            prices::table(&prices)
        )
    });
    console::print(format_args!(
        "PREDICTION, not a measurement: {collective} of {size} on {ranks} ranks.\n{basis}{bound}\n\n{}{by_rack}",
        prices::table(&prices)
    ))
}

fn describe_shared(
    SharedFit { rates, latency_us, .. }: &SharedFit,
    ranks: u32,
    fitted: Option<&FittedLink>,
) -> String {
    let origin = match fitted {
        None => format!("Each rack of {} shares a trunk", counted(rates.nodes.len(), "rank")),
        Some(fit) => format!(
            "Ranks share the links that sweep {} measured: {} in {}{}",
            fit.sweep,
            counted(rates.nodes.len(), "node"),
            counted(rates.trunks.len(), "rack"),
            if ranks > rates.nodes.len() as u32 * rates.ranks_per_node {
                ", repeated in further racks"
            } else {
                ""
            }
        ),
    };
    format!("{origin}. A step takes {} us.", time(*latency_us))
}

fn describe(link: LinkCost, fitted: Option<&FittedLink>) -> String {
    let rate = |us_per_byte: f64| {
        if us_per_byte > 0.0 { format!("{:.3} GB/s", 1e-3 / us_per_byte) } else { "no cost".into() }
    };
    let origin = fitted.map_or(String::new(), |fit| {
        format!(
            "\nThat is fitted to {} times of sweep {}, with a median error of {:.0}%.",
            fit.points,
            fit.sweep,
            fit.median_error * 100.0
        )
    });
    format!(
        "Every rank is taken to have its own link: {} us a step, sending at {}, reducing at {}.{origin}",
        time(link.latency_us),
        rate(link.us_per_byte),
        rate(link.us_per_reduced_byte)
    )
}

//! `ringtune compare`.

use ringtune_tuner::{Change, Comparison, SizeComparison};

use crate::console;
use crate::source::ResultSource;
use crate::table::{self, number, ratio, setting, time, words};

#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if any size is slower beyond noise.")]
pub struct Arguments {
    /// The id or name of the sweep to compare with [default: the one of the same shape before AFTER]
    before: Option<String>,
    /// The id or name of the sweep to judge [default: the cluster's latest]
    after: Option<String>,
    #[command(flatten)]
    source: ResultSource,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { before, after, source, json }: Arguments) -> anyhow::Result<()> {
    let query = serde_json::json!({"before": before, "after": after});
    let comparison = source.ask("compare", &query, async |service| {
        service.compare(&source.cluster, before.as_deref(), after.as_deref()).await
    })?;
    if json {
        console::print_json(&comparison)?
    } else {
        console::print(describe(&comparison))?
    }
    let Comparison { regressions, sizes, .. } = comparison;
    anyhow::ensure!(regressions == 0, "{regressions} of {} sizes are slower beyond noise", sizes.len());
    Ok(())
}

fn describe(Comparison { before, after, differences, sizes, unmatched, regressions }: &Comparison) -> String {
    let verdict = |size: &SizeComparison| match size.change {
        Change::Faster => "faster".into(),
        Change::Same => String::new(),
        Change::Slower => "SLOWER".into(),
    };
    let columns = [
        number("Nodes", |size: &SizeComparison| size.nodes.map_or("-".into(), |nodes| nodes.to_string())),
        number("Ranks", |size: &SizeComparison| size.ranks.to_string()),
        words("Collective", |size: &SizeComparison| size.collective.to_string()),
        number("Size", |size: &SizeComparison| size.bytes.to_string()),
        words("Before", |size: &SizeComparison| setting(size.before)),
        number("Time (us)", |size: &SizeComparison| time(size.before_us)),
        words("After", |size: &SizeComparison| setting(size.after)),
        number("Time (us)", |size: &SizeComparison| time(size.after_us)),
        number("After/before", |size: &SizeComparison| ratio(size.after_us / size.before_us)),
        number("Noise", |size: &SizeComparison| ratio(size.noise)),
        words("", verdict),
    ];
    let mut lines = vec![format!("Before: sweep {before}\nAfter:  sweep {after}")];
    lines.extend(differences.iter().map(|difference| format!("        Its {difference}.")));
    lines.push(format!("\n{}\n", table::render(sizes, columns)));
    lines.extend(
        (*unmatched > 0).then(|| format!("{unmatched} size(s) were measured by only one of the two.")),
    );
    lines.extend((*regressions == 0).then(|| "No size is slower beyond noise.".into()));
    lines.join("\n").trim_end().into()
}

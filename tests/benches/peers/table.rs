//! Prints results as Markdown, and judges them.

use std::fmt::{Debug, Display};
use std::ops::RangeBounds;

pub fn print_head(cells: impl IntoIterator<Item = impl Display>) {
    let cells = Vec::from_iter(cells);
    println!("\n{}|", String::from_iter(cells.iter().map(|cell| format!("| {cell} "))));
    println!("{}|", "|---".repeat(cells.len()));
}

pub fn print_row(head: impl Display, cells: impl IntoIterator<Item = impl Display>) {
    println!("| {head} {}|", String::from_iter(cells.into_iter().map(|cell| format!("| {cell} "))));
}

pub fn size(bytes: usize) -> String {
    let units = [(20, "MiB"), (10, "KiB"), (0, "B")];
    let (shift, unit) = units.into_iter().find(|(shift, _)| bytes.trailing_zeros() >= *shift).unwrap();
    format!("{} {unit}", bytes >> shift)
}

pub fn judge(what: impl Display, value: f64, target: impl RangeBounds<f64> + Debug) -> bool {
    let holds = target.contains(&value);
    println!("{what}: {value:.2} (target {target:?}){}", if holds { "" } else { " MISSED" });
    holds
}

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let logarithms = Vec::from_iter(values.into_iter().map(f64::ln));
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}

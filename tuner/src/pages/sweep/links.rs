//! The links between a sweep's nodes.

use std::collections::BTreeMap;

use maud::{Markup, html};
use ringtune_api::{Link, LinkMatrix, Network};

use crate::pages::format;

/// With more nodes than this, only those with the slowest links are shown.
const MAX_NODES: usize = 48;
/// With more nodes than this, a cell has no room for its number.
const MAX_WITH_NUMBERS: usize = 10;
/// How many times worse than the best link a cell must be to get the next stronger colour.
const SHADES: [f64; 4] = [1.25, 2.0, 4.0, 10.0];

pub(super) fn views(matrix: &LinkMatrix, network: Option<&Network>) -> Markup {
    let groups = network.map_or(&[][..], |network| &network.groups);
    let shown = nodes_to_show(matrix, groups);
    let links: BTreeMap<_, _> = matrix.links.iter().map(|link| ((link.from, link.to), link)).collect();
    let (fastest, lowest_latency) =
        matrix.links.iter().fold((0.0, f64::MAX), |(fastest, lowest_latency), link| {
            (link.bytes_per_second.max(fastest), link.latency_us.min(lowest_latency))
        });
    let name = |node: u32| matrix.nodes.get(node as usize).map_or("", String::as_str);
    let has_numbers = shown.len() <= MAX_WITH_NUMBERS;
    let draw = |title: &str, cell: &dyn Fn(&Link) -> (String, f64)| {
        html! {
            figure {
                figcaption { strong { (title) } " " span.muted { "from the row's node to the column's" } }
                div.scroll role="group" aria-label=(title) tabindex="0" {
                    table.heat.matrix.dense[!has_numbers] {
                        thead { tr { td {} @for node in &shown { th scope="col" { span { (name(*node)) } } } } }
                        tbody { @for from in &shown { tr {
                            th scope="row" { span { (name(*from)) } }
                            @for to in &shown {
                                @if let Some(link) = links.get(&(*from, *to)) {
                                    @let (text, worse) = cell(link);
                                    td class={ "loss" (SHADES.iter().filter(|least| worse >= **least).count()) }
                                        data-tip={ (name(*from)) " to " (name(*to)) "\n" (text) } { @if has_numbers { (text) } }
                                } @else { td.untried[from != to] {} }
                            }
                        } } }
                    }
                }
            }
        }
    };
    html! {
        header { h2 { "Links" } }
        @if groups.len() > 1 {
            p { "The nodes form " (groups.len()) " groups with fast links inside, such as racks. They are shown in that order." }
        }
        div.charts.single[shown.len() > 5] {
            (draw("Bandwidth", &|link| (format::rate(link.bytes_per_second), fastest / link.bytes_per_second)))
            (draw("Latency", &|link| (format::time(link.latency_us), link.latency_us / lowest_latency)))
        }
        p.caption {
            "The stronger the colour, the further a link is behind the best. Pairs were measured at the same time, so they share any trunk."
            @if shown.len() < matrix.nodes.len() { " These are the " (shown.len()) " of " (matrix.nodes.len()) " nodes with the slowest links." }
        }
    }
}

fn nodes_to_show(matrix: &LinkMatrix, groups: &[Vec<String>]) -> Vec<u32> {
    let mut slowest = vec![f64::MAX; matrix.nodes.len()];
    for link in &matrix.links {
        for node in [link.from, link.to] {
            if let Some(least) = slowest.get_mut(node as usize) {
                *least = least.min(link.bytes_per_second);
            }
        }
    }
    let mut nodes = Vec::from_iter(0..matrix.nodes.len() as u32);
    nodes.sort_by(|one, other| slowest[*one as usize].total_cmp(&slowest[*other as usize]));
    nodes.truncate(MAX_NODES);
    let position = |node: u32| groups.iter().flatten().position(|name| *name == matrix.nodes[node as usize]);
    nodes.sort_by_cached_key(|node| (position(*node), *node));
    nodes
}

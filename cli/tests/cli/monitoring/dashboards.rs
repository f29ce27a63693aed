//! Asks Prometheus what Grafana would ask it for each panel.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use ringtune_testkit::Prometheus;
use serde_json::Value;

use crate::common::items;

pub struct Viewer<'a> {
    pub prometheus: &'a Prometheus,
    pub since: SystemTime,
}

fn fill_in(expression: &Value, variables: &BTreeMap<String, String>) -> String {
    let fill = |text: String, (name, value): (&String, &String)| text.replace(&format!("${name}"), value);
    let text = variables.iter().fold(expression.as_str().unwrap().into(), fill);
    assert!(!text.contains('$'), "{text} has a variable that its dashboard lacks");
    text
}

impl Viewer<'_> {
    /// The numbers that each query of each panel gives, by its title. Variables take the values in `chosen`, or else all.
    pub fn show(&self, dashboard: &Value, chosen: &[(&str, &str)]) -> BTreeMap<String, Vec<Vec<f64>>> {
        let [start, end] = [self.since, SystemTime::now()]
            .map(|time| time.duration_since(UNIX_EPOCH).unwrap().as_secs() + 1);
        let mut variables = BTreeMap::from([
            ("__range".into(), format!("{}s", end - start)),
            ("__rate_interval".into(), "4s".into()),
        ]);
        let [datasource, queried @ ..] = items(&dashboard["templating"]["list"]) else {
            panic!("it has no variables")
        };
        assert!(datasource["name"] == "datasource" && queried[0]["name"] == "cluster");
        for variable in queried {
            let (name, query) = (variable["name"].as_str().unwrap(), fill_in(&variable["query"], &variables));
            let (selector, label) = query["label_values(".len()..query.len() - 1].rsplit_once(", ").unwrap();
            let options = self.prometheus.ask(&format!("label/{label}/values"), &[("match[]", selector)]);
            let value = chosen.iter().find(|(own, _)| *own == name).map(|(_, value)| *value);
            assert!(
                items(&options).iter().any(|option| value.is_none_or(|value| option == value)),
                "{query} gives {options}"
            );
            variables.insert(name.into(), value.or(variable["allValue"].as_str()).unwrap().into());
        }
        let numbers = |target: &Value| {
            assert_eq!(target["datasource"]["uid"], "${datasource}");
            let (query, start, end) =
                (fill_in(&target["expr"], &variables), start.to_string(), end.to_string());
            let answer = match target["instant"] == true {
                true => self.prometheus.ask("query", &[("query", &query)]),
                false => self.prometheus.ask(
                    "query_range",
                    &[("query", &query), ("start", &start), ("end", &end), ("step", "1")],
                ),
            };
            let series = items(&answer["result"]).iter();
            for rest in target["legendFormat"].as_str().unwrap().split("{{").skip(1) {
                let label = rest.split_once("}}").unwrap().0;
                assert!(series.clone().all(|one| one["metric"][label].is_string()), "{query} lacks {label}");
            }
            let samples =
                series.flat_map(|one| one.get("values").map_or(std::slice::from_ref(&one["value"]), items));
            samples
                .map(|sample| sample[1].as_str().unwrap().parse::<f64>().unwrap())
                .filter(|number| number.is_finite())
                .collect()
        };
        let panels = items(&dashboard["panels"]).iter().filter(|panel| panel["type"] != "row");
        panels
            .map(|panel| {
                (
                    panel["title"].as_str().unwrap().into(),
                    items(&panel["targets"]).iter().map(numbers).collect(),
                )
            })
            .collect()
    }
}

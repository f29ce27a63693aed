//! Launches of graphs. Each node runs on a thread of its own as soon as those that it depends on have ended.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, Weak};

use super::capture::{Graph, Node, captures};
use super::streams::Stream;
use super::work::{EventState, Mark, Recorded};
use crate::exports::{Out, exports};

/// A copy of a graph. Its launches run one after another.
struct Executable {
    graph: Arc<Graph>,
    last_end: Mutex<Mark>,
}

fn live(event: &Weak<EventState>) -> Arc<EventState> {
    event.upgrade().expect("a graph is launched after one of its events was destroyed")
}

fn latest<'a>(marks: impl IntoIterator<Item = &'a Mark>) -> u64 {
    marks.into_iter().map(|mark| *mark.wait()).max().unwrap_or(0)
}

impl Executable {
    fn launch(&self, stream: &Stream) {
        let (graph, end) = (self.graph.clone(), Mark::default());
        let starts = [stream.mark(), std::mem::replace(&mut *self.last_end.lock().unwrap(), end.clone())];
        let ends = Vec::from_iter(graph.nodes.iter().map(|_| Mark::default()));
        // A wait is for the event as it is at the launch, and a record takes effect at the launch.
        let awaited = Vec::from_iter(graph.nodes.iter().map(|(node, _)| match node {
            Node::Wait(event) => match live(event).lock().unwrap().clone() {
                Recorded::Work(mark) => Some(mark),
                Recorded::Nodes(..) => panic!("a graph waits for an event that only a capture has recorded"),
            },
            _ => None,
        }));
        for ((node, _), end) in graph.nodes.iter().zip(&ends) {
            if let Node::Record(event) = node {
                *live(event).lock().unwrap() = Recorded::Work(end.clone());
            }
        }
        stream.hold(end.clone());
        std::thread::spawn(move || {
            let start = latest(&starts);
            let run = |index: usize, (node, dependencies): &(Node, BTreeSet<usize>)| {
                let ready = latest(dependencies.iter().map(|earlier| &ends[*earlier]).chain(&awaited[index]));
                let micros = if let Node::Run(task) = node { task() } else { 0.0 };
                ends[index].set(start.max(ready) + (micros * 1e3) as u64).unwrap();
            };
            // The last starts first, so that a missing dependency shows.
            std::thread::scope(|scope| {
                graph
                    .nodes
                    .iter()
                    .enumerate()
                    .rev()
                    .for_each(|(index, node)| _ = scope.spawn(move || run(index, node)));
            });
            drop(graph);
            end.set(start.max(latest(&ends))).unwrap();
        });
    }
}

exports! {
    fn cuGraphDestroy(graph: Box<Mutex<Graph>>) { drop(graph) }
    fn cuGraphInstantiateWithFlags(executable: Out<Box<Executable>>, graph: &Mutex<Graph>, _: u64) {
        let graph = Arc::new(graph.lock().unwrap().clone());
        executable.set(Box::new(Executable { graph, last_end: Mutex::new(Mark::new(0.into())) }))
    }
    fn cuGraphExecDestroy(executable: Box<Executable>) { drop(executable) }
    fn cuGraphLaunch(executable: &Executable, stream: Option<&Stream>) {
        let stream = Stream::or_default(stream);
        captures().forbid_on_stream(stream.address())?;
        executable.launch(stream);
        Ok(())
    }
}

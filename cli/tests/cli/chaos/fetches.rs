//! Jobs that fetch their profiles from both tuners all the time, and what they have been given.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use ringtune_core::Profile;
use ureq::http::Response;

use super::replicas::{REPLICAS, Replicas};
use super::{Count, Random, RunRecord};

pub const CLUSTER_PATH: &str = "/v1/clusters/local";
/// A new job starts this often.
const JOB_MILLIS: u64 = 300;
const FETCH_MILLIS: u64 = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum FetchKind {
    Current,
    Revision(u64),
    Job(u64),
}

#[derive(Default)]
struct Given {
    contents: BTreeMap<u64, String>,
    pins: BTreeMap<u64, u64>,
    /// What each life of each replica has served, and so must serve whatever becomes of the database.
    known: BTreeMap<(usize, u32), BTreeSet<FetchKind>>,
}

pub struct Fetches {
    given: Mutex<Given>,
    start: Instant,
    replicas: Arc<Replicas>,
    record: Arc<RunRecord>,
}

/// A thread for each replica, so that they race to pin each job. Dropping this ends them.
pub struct Fetchers {
    is_over: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Fetchers {
    pub fn start(fetches: &Arc<Fetches>, seed: u64) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let start = |replica| {
            let (fetches, is_over) = (fetches.clone(), is_over.clone());
            let mut random = Random::seed_from_u64(seed ^ replica as u64);
            std::thread::spawn(move || {
                while !is_over.load(SeqCst) {
                    fetches.fetch_on_next_tick(replica, &mut random);
                }
            })
        };
        Self { threads: (0..REPLICAS).map(start).collect(), is_over }
    }
}

impl Drop for Fetchers {
    fn drop(&mut self) {
        self.is_over.store(true, SeqCst);
        let have_ended_well = self.threads.drain(..).all(|thread| thread.join().is_ok());
        assert!(have_ended_well || std::thread::panicking());
    }
}

impl Fetches {
    pub fn new(replicas: &Arc<Replicas>, record: &Arc<RunRecord>) -> Self {
        Self {
            given: Mutex::default(),
            start: Instant::now(),
            replicas: replicas.clone(),
            record: record.clone(),
        }
    }

    fn fetch_on_next_tick(&self, replica: usize, random: &mut Random) {
        let now = self.start.elapsed().as_millis() as u64;
        let tick = (now + 1).next_multiple_of(FETCH_MILLIS);
        std::thread::sleep(Duration::from_millis(tick - now));
        let newest = tick / JOB_MILLIS;
        let latest_revision = self.given.lock().unwrap().contents.keys().last().copied().unwrap_or(0);
        let kind = match random.random_range(0..5) {
            _ if tick.is_multiple_of(JOB_MILLIS) => FetchKind::Job(newest),
            0 => FetchKind::Current,
            1 => FetchKind::Revision(random.random_range(0..=latest_revision)),
            2 => FetchKind::Job(random.random_range(0..=newest)),
            _ => FetchKind::Job(newest.saturating_sub(random.random_range(0..10))),
        };
        self.fetch(replica, kind);
    }

    /// Asks `replica`, whose database is down, for a few revisions and pins that it has served.
    pub fn fetch_known(&self, replica: usize, random: &mut Random) {
        let life = self.replicas.life(replica).expect("the replica is up");
        let known = self.given.lock().unwrap().known.get(&(replica, life)).cloned().unwrap_or_default();
        let (jobs, revisions): (Vec<_>, Vec<_>) =
            known.into_iter().partition(|kind| matches!(kind, FetchKind::Job(_)));
        for kind in
            [&jobs, &revisions, &jobs, &revisions].into_iter().filter_map(|wishes| wishes.choose(random))
        {
            self.record.add(Count::OutageFetches, usize::from(self.fetch(replica, *kind)));
        }
    }

    /// Asks `replica` for every pin and revision that either has ever given.
    pub fn fetch_everything(&self, replica: usize) {
        let given = self.given.lock().unwrap();
        let jobs = given.pins.keys().copied().map(FetchKind::Job);
        let wishes: Vec<_> = jobs.chain(given.contents.keys().copied().map(FetchKind::Revision)).collect();
        drop(given);
        for kind in wishes.into_iter().filter(|kind| !self.fetch(replica, *kind)) {
            self.record
                .violation(format!("tuner {replica} does not serve {kind:?}, with no fault in the way"));
        }
    }

    /// Whether the fetch was served.
    fn fetch(&self, replica: usize, kind: FetchKind) -> bool {
        let query = match kind {
            FetchKind::Current => String::new(),
            FetchKind::Revision(number) => format!("?revision={number}"),
            FetchKind::Job(number) => format!("?job=job-{number}"),
        };
        let Some(life) = self.replicas.life(replica) else { return false };
        let was_known = self.given.lock().unwrap().known.entry((replica, life)).or_default().contains(&kind);
        let Some(answer) = self.replicas.send(replica, "GET", &format!("{CLUSTER_PATH}/config{query}"), "")
        else {
            return false;
        };
        let is_same_life = self.replicas.life(replica) == Some(life);
        let verdict = match answer.status().as_u16() {
            200 => self.accept(kind, &answer),
            503 if !(was_known && is_same_life) => return false,
            503 => Err("a 503, though it has served that before".into()),
            _ => Err(format!("{answer:?}")),
        };
        match &verdict {
            Ok(revision) => {
                let mut given = self.given.lock().unwrap();
                let learnt = [kind, FetchKind::Revision(*revision)]
                    .into_iter()
                    .filter(|kind| *kind != FetchKind::Current);
                given.known.entry((replica, life)).or_default().extend(learnt);
                self.record.add(Count::Fetches, 1);
            }
            Err(what) => self.record.violation(format!("for {kind:?}, tuner {replica} gave {what}")),
        }
        verdict.is_ok()
    }

    /// The answer's revision, if it is whole and agrees with all earlier answers.
    fn accept(&self, kind: FetchKind, answer: &Response<String>) -> Result<u64, String> {
        let header = answer.headers().get("ringtune-revision");
        let revision = header.and_then(|value| value.to_str().ok()?.parse().ok()).ok_or("no revision")?;
        let body = answer.body();
        let profiles = Profile::read_all(body.as_bytes()).map_err(|invalid| format!("{invalid}: {body}"))?;
        let is_whole =
            |one: &Profile| one.revision == Some(revision) && one.digest == Some(one.content_digest());
        // All sweeps here tune one shape.
        if profiles.len() != usize::from(revision > 0) || !profiles.iter().all(is_whole) {
            return Err(format!("a partial revision {revision}: {body}"));
        }
        let mut given = self.given.lock().unwrap();
        let first = given.contents.entry(revision).or_insert_with(|| body.clone());
        if first != body {
            return Err(format!("revision {revision} as {body}, which was {first}"));
        }
        let due = match kind {
            FetchKind::Current => revision,
            FetchKind::Revision(number) => number,
            FetchKind::Job(job) => {
                self.record.add(Count::Jobs, usize::from(!given.pins.contains_key(&job)));
                let pinned = *given.pins.entry(job).or_insert(revision);
                self.record.add(Count::HeldPins, usize::from(given.pins.values().last() != Some(&pinned)));
                pinned
            }
        };
        if revision == due { Ok(revision) } else { Err(format!("revision {revision}, and not {due}")) }
    }
}

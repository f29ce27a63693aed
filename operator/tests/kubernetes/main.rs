//! ringtune as a platform engineer uses it, on three real nodes, with the chart's own RBAC.

mod access;
mod cluster;
mod disruptions;
mod jobs;
mod nccl;
mod refusals;
mod release;
mod schedules;

mod kubernetes_suite {
    use super::*;

    type Stage = (&'static str, fn(&cluster::Cluster));

    macro_rules! stages {
        ($($stage:path),+ $(,)?) => { [$((stringify!($stage), $stage)),+] };
    }

    /// The stages share one cluster, and each builds on the earlier ones.
    /// With `RINGTUNE_TEST_STAGES=WORD`, only the first and those with that word in their names run.
    #[test]
    #[ignore = "needs root, and the images that scripts/test builds"]
    fn from_install_to_reinstall() {
        let stages: [Stage; _] = stages![
            release::installs_and_starts_no_sweep,
            jobs::a_sweep_crosses_pods_and_publishes,
            jobs::two_pods_fetch_one_revision_and_run_with_it,
            jobs::a_mounted_revision_needs_no_tuner,
            nccl::a_sweep_in_a_training_image_tunes_that_image_s_jobs,
            disruptions::a_sweep_outlives_its_operator_tuner_and_agent,
            disruptions::training_preempts_a_sweep_which_then_resumes,
            disruptions::sweeps_queue_suspend_and_keep_results_when_deleted,
            refusals::the_api_server_refuses_invalid_sweeps,
            refusals::a_sweep_that_cannot_start_says_why_and_frees_its_pods,
            refusals::a_sweep_that_cannot_work_fails_and_says_why,
            schedules::a_schedule_follows_its_image_and_hardware,
            release::an_idle_operator_writes_nothing,
            release::results_outlive_an_upgrade_and_a_reinstall,
            release::a_second_release_uses_an_external_database,
            access::a_release_works_with_tls_and_a_read_token,
            disruptions::a_sweep_moves_off_a_lost_node,
        ];
        let cluster = cluster::Cluster::start();
        let word = std::env::var("RINGTUNE_TEST_STAGES").unwrap_or_default();
        for (name, stage) in
            stages[..1].iter().chain(stages[1..].iter().filter(|(name, _)| name.contains(&word)))
        {
            let start = std::time::Instant::now();
            stage(&cluster);
            cluster::note(format_args!("    {name} ... ok, in {:.0?}", start.elapsed()));
        }
    }
}

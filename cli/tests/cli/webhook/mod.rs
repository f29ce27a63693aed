//! Labelled jobs, as a real API server admits them. The tests make the pods that controllers would.

mod kinds;
mod labels;
mod manifests;
mod outages;
mod pods;

mod chart_suite {
    use ringtune_testkit::WebhookSite;

    use super::*;
    use crate::common::BINARY;

    /// One test, since starting the server takes longer than any of its parts.
    #[test]
    #[ignore = "needs Helm and an API server"]
    fn one_label_tunes_all_of_a_job_s_pods_or_none() {
        let site = &mut WebhookSite::start(BINARY, kinds::EXTRA_KIND);
        kinds::define(site);
        kinds::every_kind_s_pods_share_their_top_owner_s_pin(site);
        kinds::a_leader_worker_set_has_one_job_for_each_group(site);
        kinds::cron_jobs_and_train_jobs_pass_the_label_on(site);
        labels::a_label_on_one_role_holds_for_all(site);
        labels::a_job_keeps_what_it_was_created_with(site);
        labels::replacing_a_job_with_its_manifest_leaves_later_pods_tuned(site);
        labels::a_namespace_s_label_holds_for_its_new_gpu_jobs(site);
        labels::pods_that_cannot_be_tuned_say_why(site);
        pods::a_pod_keeps_its_own_parts_and_stays_restricted(site);
        pods::a_pod_without_the_cluster_s_dns_is_told_the_addresses(site);
        pods::a_bare_pod_owns_its_pin(site);
        pods::pods_are_compared_and_the_tuner_learns_what_they_run_on(site);
        pods::only_the_api_server_gets_a_review(site);
        outages::a_job_has_one_revision_across_publishes_replicas_and_outages(site);
        outages::without_a_replica_only_labelled_jobs_wait(site);
    }
}

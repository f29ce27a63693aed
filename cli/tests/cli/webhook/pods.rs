//! What one pod is given, and what it then asks of the webhook.

use std::process::Command;

use ringtune_api::{JobChoice, JobRole, Proposal};
use ringtune_client::{Client, Error};
use ringtune_testkit::{Process, WebhookSite, assert_says, eventually};
use serde_json::{Value, json};

use super::manifests::*;
use crate::common::column;

pub fn a_pod_keeps_its_own_parts_and_stays_restricted(site: &WebhookSite) {
    add_namespace(site, "strict");
    site.plane.run("kubectl label namespace strict pod-security.kubernetes.io/enforce=restricted").text();
    let context = json!({
        "runAsNonRoot": true, "runAsUser": 4321, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let container = |name, limits| json!({"name": name, "image": name, "securityContext": context, "resources": {"limits": limits}});
    let small = json!({"cpu": "1", "memory": "1Gi"});
    let mut main = container("main", json!({"cpu": "8", "memory": "8Gi", "nvidia.com/gpu": "8"}));
    main["env"] = json!([{"name": "NCCL_TUNER_PLUGIN", "valueFrom": {"configMapKeyRef": {"name": "cloud", "key": "tuner"}}}]);
    main["volumeMounts"] = json!([{"name": "own", "mountPath": "/etc/nccl.conf", "subPath": "nccl.conf"}]);
    let spec = json!({
        "restartPolicy": "Never", "automountServiceAccountToken": false, "volumes": [{"name": "own", "configMap": {"name": "cloud"}}],
        "initContainers": [container("installer", small.clone())], "containers": [container("logger", small), main],
    });
    let job = labelled(object(["batch/v1", "Job"], "strict", json!({"template": {"spec": spec}})));
    let job = create(site, &in_namespace(job, "strict"));
    site.submit("create --dry-run=server", &new_pod(&job, "/spec/template")).text();
    assert_eq!(site.get("configmaps,secrets,events -n strict")["items"], json!([]));

    let pod = pod_of(site, &job, "/spec/template");
    let (spec, own) = (&pod["spec"], &job["spec"]["template"]["spec"]["containers"]);
    let order = ["installer", "ringtune-install", "ringtune-prepare-main", "ringtune-collect"];
    assert_eq!(column(&spec["initContainers"], "name"), json!(order));
    for key in ["image", "command", "args"] {
        assert_eq!(column(&spec["containers"], key), column(own, key));
    }
    assert!(spec["containers"][0]["env"].is_null() && spec["containers"][0]["volumeMounts"].is_null());
    assert_eq!(
        named(&spec["containers"][1]["env"], "RINGTUNE_NODE")["valueFrom"]["fieldRef"]["fieldPath"],
        "spec.nodeName"
    );
    let prepare = &spec["initContainers"][2];
    assert_eq!(
        [&prepare["env"][0], &prepare["volumeMounts"][0]],
        [&own[1]["env"][0], &own[1]["volumeMounts"][0]]
    );
    assert_eq!(pod["status"]["qosClass"], "Guaranteed");

    let mut copy = new_pod(&job, "/spec/template");
    copy["spec"] = spec.clone();
    assert_eq!(create(site, &copy)["spec"], *spec);
    assert_says(events(site, &job, 1), &["Normal Pinned", "revision 1 of cluster east", pin_name(&pod)]);
}

pub fn a_pod_without_the_cluster_s_dns_is_told_the_addresses(site: &WebhookSite) {
    let aliases = |policy: &str| {
        let mut pod = labelled(object(["v1", "Pod"], "on-host", template(8)["spec"].clone()));
        pod["spec"]["hostNetwork"] = json!(true);
        pod["spec"]["dnsPolicy"] = json!(policy);
        site.submit("create --dry-run=server", &pod).json()["spec"]["hostAliases"].clone()
    };
    // Here the webhook and the tuner share one address, which is also their name.
    assert_eq!(aliases("ClusterFirst"), json!([{"ip": "127.0.0.1", "hostnames": ["127.0.0.1"]}]));
    assert_eq!(aliases("ClusterFirstWithHostNet"), Value::Null);
}

pub fn a_bare_pod_owns_its_pin(site: &WebhookSite) {
    let pod = create(site, &labelled(object(["v1", "Pod"], "bare", template(8)["spec"].clone())));
    assert_says(events(site, &pod, 1), &["Normal Pinned"]);
    for kind in ["configmap", "secret"] {
        assert_eq!(
            site.get(&format!("{kind} {}", pin_name(&pod)))["metadata"]["ownerReferences"][0]["uid"],
            pod["metadata"]["uid"]
        );
    }
}

/// Proposes as the pod's init container does, and gives the digest that the job has settled on.
pub fn propose(
    site: &WebhookSite,
    replica: usize,
    pod: &Value,
    change: impl FnOnce(&mut Proposal),
) -> Result<String, Error> {
    let token = site.plane.run(&format!(
        "kubectl get secret {} -o go-template={{{{.data.token|base64decode}}}}",
        pin_name(pod)
    ));
    let mut proposal = Proposal {
        job: job_id(pod).into(),
        run: None,
        secret: token.text(),
        revision_digest: String::new(),
        role: JobRole::Exec,
        last_round: 0,
        choice: JobChoice {
            digest: "first".into(),
            gpu: Some("Made-up GPU".into()),
            description: "a has NCCL".into(),
        },
        nccl_version: "2.31.2".parse().ok(),
        is_tuned: false,
        warning: Some("it was measured on another".into()),
    };
    change(&mut proposal);
    let prepare = named(&pod["spec"]["initContainers"], "ringtune-prepare-main");
    let trusted = text(named(&prepare["env"], "RINGTUNE_CA_CERT"), "/value");
    let rounds = Client::trusting(&site.url(replica), Some(trusted.into()))?.propose("east", &proposal)?;
    Ok(rounds[0].choice.digest.clone())
}

pub fn pods_are_compared_and_the_tuner_learns_what_they_run_on(site: &WebhookSite) {
    let is_stale = || {
        site.api
            .get("/metrics")
            .text
            .lines()
            .any(|line| line.starts_with("ringtune_profile_stale") && line.ends_with(" 1"))
    };
    let jobs = ["stale", "neighbour"].map(|name| create(site, &labelled(job(name, 8))));
    let [pod, neighbour] = jobs.each_ref().map(|job| pod_of(site, job, "/spec/template"));
    let intrusion = propose(site, 0, &neighbour, |proposal| proposal.job = job_id(&pod).into());
    assert!(matches!(intrusion, Err(Error::Refused { status: 404, .. })) && !is_stale());

    assert_eq!(propose(site, 0, &pod, |_| {}).unwrap(), "first");
    assert_eq!(propose(site, 0, &pod, |proposal| proposal.choice.digest = "other".into()).unwrap(), "first");
    assert_says(events(site, &jobs[0], 2), &["Warning Untuned Node a has NCCL: it was measured on another"]);
    eventually("the tuner knows that the profile is stale", || is_stale().then_some(()));
}

pub fn only_the_api_server_gets_a_review(site: &WebhookSite) {
    let job = create(site, &labelled(job("podless", 8)));
    let kind = json!({"group": "", "version": "v1", "kind": "Pod", "resource": "pods"});
    let request = json!({
        "uid": "1", "kind": kind, "resource": kind, "namespace": "default", "operation": "CREATE", "userInfo": {},
        "object": new_pod(&job, "/spec/template"),
    });
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let (review, bundle) =
        (site.write("review.json", &review.to_string()), site.write("bundle.pem", &site.ca_bundle()));
    let send = |path: &str| {
        let line = format!(
            "-sS --noproxy * --cacert {bundle} -H Content-Type:application/json -d @{review} -o /dev/null -w %{{http_code}} {}{path}",
            site.url(0)
        );
        Process::start(Command::new("curl").args(line.split(' '))).wait().text()
    };
    let is_pinned = || site.get("configmaps").to_string().contains(text(&job, "/metadata/uid"));
    assert_eq!(["/admit", "/admit/wrong"].map(send), ["404", "403"]);
    assert!(!is_pinned());
    assert_eq!(send(&site.path()), "200");
    assert!(is_pinned());
}

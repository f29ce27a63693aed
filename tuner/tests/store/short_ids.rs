//! The short ids that pages show, in URLs.

use ringtune_api::{CheckNode, CheckSpec, NewCheck};
use ringtune_core::Algorithm::Tree;
use ringtune_testkit::{Api, assert_says};
use ringtune_tuner::{Database, Service, short_id};
use tokio::task::block_in_place;

use crate::common::{publish, small_sweep};
use crate::jobs::{TOKEN, start};

crate::on_both_databases!(short_ids_work_in_every_url_and_an_ambiguous_one_names_its_candidates);

async fn short_ids_work_in_every_url_and_an_ambiguous_one_names_its_candidates(
    database: &Database,
    service: Service,
) {
    let first = publish(&service, &small_sweep(1), "a", Tree).await.id;
    let second = publish(&service, &small_sweep(1), "a", Tree).await.id;
    let twins = ["11111111-0000-4000-8000-0000abcdef12", "22222222-0000-4000-8000-0001abcdef12"];
    for id in twins.into_iter().chain(["smoke-testing"]) {
        service.create_sweep_as(id, &small_sweep(1)).await.unwrap();
    }
    let spec = CheckSpec { cluster: "east".into(), ..CheckSpec::default() };
    let nodes = ["a", "b"].map(|name| CheckNode { name: Some(name.into()), rack: None }).into();
    let check = service.create_check(&NewCheck { spec, nodes }).await.unwrap().id;
    service.cancel_check(&check).await.unwrap();
    let (replica, browser) = start(database).await;
    let stranger = Api::new(&replica.api.url);
    let api = stranger.with_token(TOKEN);
    block_in_place(|| {
        let paths = |[first, second, check]: [&str; 3]| {
            [
                format!("/sweeps/{first}"),
                format!("/v1/sweeps/{first}"),
                format!("/v1/sweeps/{first}/trials"),
                format!("/v1/sweeps?before={second}"),
                format!("/v1/clusters/east/report?sweep={first}"),
                format!("/v1/clusters/east/explain?collective=AllReduce&bytes=1024&sweep={first}"),
                format!("/v1/clusters/east/compare?before={first}&after={second}"),
                format!("/clusters/east/evidence?collective=AllReduce&bytes=1024&sweep={first}"),
                format!("/checks/{check}"),
                format!("/v1/checks/{check}"),
                format!("/v1/clusters/east/check-report?check={check}"),
            ]
        };
        let ids = [&*first, &*second, &*check];
        for (whole, short) in paths(ids).iter().zip(paths(ids.map(short_id))) {
            let answer = api.get(&short);
            assert_eq!(answer.status, 200, "{short}: {}", answer.text);
            assert!(answer.text == api.get(whole).text, "{short}");
        }
        for word in ["1abcdef12", "1ABCDEF12", "22222222"] {
            assert_eq!(api.get(&format!("/v1/sweeps/{word}")).json()["id"], twins[1]);
        }
        assert_says(api.get("/v1/sweeps/abcdef12").problem(409), &twins);
        assert_says(api.post("/v1/sweeps/abcdef12/undo", "").problem(409), &twins);
        let page = browser.get("/sweeps/abcdef12");
        assert_eq!((page.status, page.header("content-type")), (409, "text/html; charset=utf-8"));
        assert_says(page.text, &twins);
        // Those who may not read learn no id.
        stranger.get("/v1/sweeps/abcdef12").problem(401);
        stranger.post("/v1/sweeps/abcdef12/suspend", "").problem(401);
        // An id that someone chose has no short form, and a new one is taken as it is.
        api.get("/v1/sweeps/testing").problem(404);
        let file = serde_json::to_string(&small_sweep(1)).unwrap();
        assert_eq!(api.send("PUT", "/v1/sweeps/22222222", &file).json()["id"], "22222222");
        assert_eq!(api.get("/v1/sweeps/22222222").json()["id"], "22222222");
        let token = api.post("/v1/sweeps/11111111/token", "").json()["token"].take();
        assert_eq!(
            stranger.with_token(token.as_str().unwrap()).get("/v1/sweeps/11111111").json()["id"],
            twins[0]
        );
    });
}

//! What must hold for any input at all. The property tests and the fuzz targets both check it.

use ringtune_api::Sweep;
use ringtune_core::{Collective, Export, Format, Invalid, JobTraits, Profile, Selection, Workloads};

fn assert_fit_to_show(invalid: Invalid) {
    let text = invalid.to_string();
    assert!(!invalid.problem.is_empty() && text.len() < 20_000, "{text:?}");
    assert!(!text.contains(|letter: char| letter.is_control() && !"\n\t".contains(letter)), "{text:?}");
}

/// A sweep that is accepted can be stored, read back and searched.
pub fn sweep(bytes: &[u8]) {
    let Ok(sweep) = Sweep::read(bytes).map_err(assert_fit_to_show) else { return };
    let stored = serde_json::to_string(&sweep).unwrap();
    assert!(!stored.replace(r"\\", "").contains(r"\u0000"), "{stored}");
    assert_eq!(Sweep::read(stored.as_bytes()).as_ref(), Ok(&sweep));

    let spec = &sweep.spec;
    let mut cells = 0;
    for group in spec.tuned_groups() {
        assert!(group.ranks >= 2 && spec.shape().ranks.is_multiple_of(group.ranks), "{group:?}");
        for collective in spec.tuned_collectives() {
            let (sizes, unit) =
                (spec.sizes_for(group, collective), collective.unit_bytes(group.ranks, spec.element_type()));
            assert!(sizes.is_sorted_by(|lower, upper| lower < upper) && sizes.len() < 200, "{sizes:?}");
            assert!(
                sizes.iter().all(|size| size.is_multiple_of(unit) && *size <= (1 << 40) + unit),
                "{sizes:?}"
            );
            assert!(!spec.algorithms_for(collective).is_empty());
            cells += sizes.len();
        }
    }
    assert!(cells > 0 && spec.largest_buffer().0.0 <= 1 << 40);
    for training in spec.trainings() {
        assert!(training.default_flows().into_iter().all(|flow| training.typical_message(flow) > 0));
    }
}

/// Profiles that are accepted read back the same, give a size one rule at most, and can be fitted and exported.
pub fn profiles(bytes: &[u8]) {
    let Ok(profiles) = Profile::read_all(bytes).map_err(assert_fit_to_show) else { return };
    assert_eq!(Profile::read_all(&serde_json::to_vec(&profiles).unwrap()).as_ref(), Ok(&profiles));
    let selection = Selection::new(&profiles, &JobTraits::default());
    assert!(selection.profiles.iter().all(|profile| profile.env == selection.env));
    let export = Export { profiles: &profiles, job: JobTraits::default(), directory: "/ringtune" };
    for format in Format::ALL {
        match export.render(*format) {
            Ok(text) if *format == Format::Yaml => {
                assert_eq!(Profile::read_all(text.as_bytes()).as_ref(), Ok(&profiles))
            }
            Ok(text) => assert!(text.ends_with('\n')),
            Err(invalid) => assert_fit_to_show(invalid),
        }
    }
    for mut profile in profiles.clone() {
        profile.fit_workloads(&Workloads(profile.buckets.keys().cloned().collect()));
        assert_eq!(profile.check(), Ok(()));
        for rule in &profile.rules {
            let found = |collective: Collective, bytes| profile.rule_for(collective, bytes);
            assert_eq!(
                [rule.min_bytes, rule.max_bytes].map(|edge| found(rule.collective, edge.0)),
                [Some(rule); 2]
            );
        }
    }
}

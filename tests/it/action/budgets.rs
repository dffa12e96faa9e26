//! What the action costs, in requests and in runner time. `--nocapture` prints the figures.

use super::story::*;

#[test]
fn a_sweep_of_500_pull_requests_with_20_unchanged_gates_costs_at_most_60_requests() {
    play(RULES, async |s| {
        s.script(1, &[HANG]);
        s.script(3, &[PASS, PASS, FAIL, PASS]);
        for number in 1..=500 {
            let job = match number % 25 {
                1 => detached(s.open(&["core/a"])),
                _ => s.open(&["tool/a"]),
            };
            s.run(&job).await;
        }
        s.sleep(minutes(15)).await;
        s.world().log.clear();

        let sweep = s.sweep().await;
        let (github, azure) = (s.count(GitHub, "*"), s.count(Azure, "*"));
        println!("the sweep sent {github} requests to GitHub and {azure} to Azure");
        assert_eq!(sweep.summary.matches("unchanged").count(), 20, "{}", sweep.summary);
        assert_eq!(s.count(GitHub, "GET"), github);
        assert!(github <= 60 && azure == 1, "{github} and {azure}");
    });
}

#[test]
fn a_chain_of_30_hours_holds_a_runner_only_for_its_first_job_and_the_sweeps() {
    let rules = "components:
      one: {paths: one, pipeline: 1}
      two: {paths: two, pipeline: 2, needs: one}
      three: {paths: three, pipeline: 3, needs: two}";
    play(rules, async |s| {
        s.world().runs.direct(|_| Some(PASS.after(hours(10))));
        let began = s.now();
        s.ends(&detached(s.open(&["one/a"])), DETACHED).await;
        let mut jobs = vec![s.since(began)];
        while s.gate().conclusion.is_none() {
            assert!(s.since(began) < hours(31), "{:?}", s.runs());
            s.sleep(minutes(15) * jobs.len() as u32 - s.since(began)).await;
            let start = s.now();
            s.sweep().await;
            jobs.push(s.since(start));
        }
        assert_eq!(s.gate().state(), "success");
        assert_eq!(s.runs(), ["1 succeeded", "2 succeeded", "3 succeeded"]);

        let held: std::time::Duration = jobs.iter().sum();
        let billed: u64 = jobs.iter().map(|job| job.as_secs() / 60 + 1).sum();
        println!(
            "the verdict came after {} minutes; {} jobs ran for {} s, billed as {billed} minutes",
            s.since(began).as_secs() / 60,
            jobs.len(),
            held.as_secs(),
        );
        assert!(held < minutes(3) && billed == jobs.len() as u64, "{held:?}");
    });
}

#[test]
fn an_hour_of_waiting_costs_no_github_quota_and_one_azure_request_a_poll() {
    play(&flat_rules(4), async |s| {
        s.world().runs.direct(|_| Some(PASS.after(minutes(65))));
        let job = s.begin(&s.open(&["src/a"])).await;
        s.sleep(minutes(2)).await;
        s.world().log.clear();
        s.sleep(hours(1)).await;
        assert_eq!(s.world().charged(), 0);
        assert!((340..=360).contains(&s.count(Azure, "GET builds")));
        job.ends(PASSED).await;
    });
}

#[test]
fn reasons_for_waiting_cost_nothing_at_first_and_then_ten_timelines_in_five_minutes() {
    play(&flat_rules(40), async |s| {
        s.world().runs.direct(|_| Some(HANG));
        let job = s.begin(&s.open(&["src/a"]).input("poll-interval", "30s")).await;
        s.sleep(seconds(29)).await;
        assert_eq!(s.count(Azure, "GET timeline"), 0);
        s.world().log.clear();
        s.sleep(minutes(20)).await;
        assert_eq!(s.count(Azure, "GET timeline"), 40);
        assert!(s.count(GitHub, "PATCH") <= 4);
        assert_eq!(s.gate().summary.matches("0 of 1 jobs done").count(), 40);
        job.dies().await;
    });
}

#[test]
fn a_plan_of_250_runs_is_polled_in_batches_and_reported_in_few_writes() {
    play(&flat_rules(250), async |s| {
        s.world().runs.direct(|run| Some(PASS.after(seconds(run.id % 250))));
        s.ends(&s.open(&["src/a"]), PASSED).await;
        assert_eq!(s.runs().len(), 250);
        assert_eq!(s.count(Azure, "GET builds/*"), 0);
        assert!(s.count(Azure, "GET builds") <= 3 * 26);
        let charged = s.world().charged();
        assert!(charged <= 30, "{charged}");
    });
}

#[test]
fn the_runs_checks_leave_room_for_the_gate_among_githubs_80_writes_a_minute() {
    play(&flat_rules(50), async |s| {
        s.world().runs.direct(|_| Some(PASS.after(seconds(25))));
        s.ends(&s.open(&["src/a"]), PASSED).await;
        let world = s.world();
        let writes =
            world.log.iter().filter(|it| it.service == GitHub && it.request.method != "GET");
        let is_verdict = |body: serde_json::Value| body["output"]["title"] == "50 passed";
        let before = writes.take_while(|it| !is_verdict(it.request.json()));
        let times = Vec::from_iter(before.map(|it| it.at));
        assert!(times.windows(80).all(|it| it[0] + minutes(1) <= it[79]), "{}", times.len());
    });
}

#[test]
fn a_change_that_selects_nothing_costs_about_twelve_requests() {
    play(RULES, async |s| {
        s.ends(&s.open(&["README.md"]), NOTHING_TO_RUN).await;
        assert!(s.count(GitHub, "*") <= 12, "{}", s.count(GitHub, "*"));
        assert!(s.count(Azure, "*") <= 1);
    });
}

#[test]
fn a_plan_too_large_for_the_gates_record_is_still_carried_on_and_run_once() {
    let rows = Vec::from_iter((0..250).map(|row| row.to_string())).join(", ");
    let component = |n| format!("  c{n}: {{paths: a, pipeline: {n}, matrix: {{n: [{rows}]}}}}\n");
    play(&format!("components:\n{}", String::from_iter((1..=5).map(component))), async |s| {
        s.world().runs.direct(|_| Some(PASS.after(hours(1))));
        s.ends(&detached(s.open(&["a/x"])), DETACHED).await;
        s.sleep(hours(2)).await;
        s.sweep().await;
        assert_eq!((s.gate().state(), s.runs().len()), ("success", 1250));
    });
}

#[test]
fn an_hour_of_waiting_costs_a_job_at_most_16_requests_where_others_push() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        let first = s.begin(&s.open(&["tool/a"])).await;
        let second = s.begin(&s.label(&["bug"])).await;
        s.watch(|world| world.github.stars += 1);
        s.sleep(minutes(3)).await;
        s.world().log.clear();
        s.sleep(hours(1)).await;
        assert!((2..=2 * 16).contains(&s.world().charged()), "{}", s.world().charged());

        let head = s.head();
        s.push(&["tool/b"]);
        s.sleep(minutes(1)).await;
        assert_eq!(s.check_on(&head, GATE).state(), "cancelled");
        first.wait().await;
        second.wait().await;
    });
}

#[test]
fn no_minute_has_more_than_80_new_checks() {
    let others = String::from_iter((51..=150).map(|id| format!("  c{id}: {{pipeline: {id}}}\n")));
    play(&(flat_rules(50) + &others), async |s| {
        s.world().runs.direct(|_| Some(HANG));
        let job = s.launch(&detached(s.open(&["src/a"])).input("per-run-checks", "all"));
        s.sleep(minutes(1)).await;
        assert!(s.world().github.checks.len() <= 80);
        job.ends(DETACHED).await;
        assert_eq!(s.world().github.checks.len(), 151);
    });
}

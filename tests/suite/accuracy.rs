//! On simulated jobs, the first finding is the costliest cause, and healthy jobs raise no alarm.

use iotrace_tests::accuracy::{confusion_table, tally, trials};

#[test]
fn the_first_finding_is_right_and_healthy_jobs_are_clean() {
    let trials = trials(0);
    for miss in trials.iter().filter(|trial| !trial.is_right()) {
        println!("{miss}");
    }
    println!("{}", confusion_table(&trials));

    let of = |healthy: bool| trials.iter().filter(move |trial| trial.is_healthy() == healthy);
    let (right, faulty) = tally(of(false).map(|trial| trial.is_right()));
    let (alarms, healthy) = tally(of(true).map(|trial| !trial.is_right()));
    let (blamed, blamable) = tally(trials.iter().filter_map(|trial| trial.blames_rightly()));
    assert_eq!(faulty, 500);
    assert!(100 * right >= 95 * faulty, "{right} of {faulty} are right");
    assert!(100 * alarms <= 2 * healthy, "{alarms} false alarms in {healthy}");
    assert!(100 * blamed >= 95 * blamable, "{blamed} of {blamable} name the right ranks");
}

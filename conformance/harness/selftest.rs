//! Shows that the harness can fail: each case of `programs/wrong.c` must do so, and for the right reason.

use crate::configs::Config;
use crate::report::Outcome;
use crate::{Test, batch, build, suite};
use anyhow::{Context, Result, bail};

/// What the verdict on each case must say.
const REASONS: &[(&str, &str)] = &[
    ("failed_check", "s is 1, not 0"),
    ("failed_check_with_the_expected_status", "s is 1, not 0"),
    ("crash", "the job ended in this case"),
    ("hang", "timed out"),
    ("stray_output", "should print nothing"),
    ("missing_line", "no line matches"),
    ("surplus_line", "2 lines were printed"),
    ("missing_end", "with 6"),
    ("early_success", "the job ended in this case"),
    ("missing_fault", "is 0, not 2"),
    ("other_status", "not with 6"),
    ("leak", "definitely lost"),
];

pub fn tests(config: &'static Config, is_selected: impl Fn(&str) -> bool) -> Result<Vec<Test>> {
    let suite = suite::read(build::source("programs/wrong.c"))?;
    batch::tests(config, &suite, is_selected).into_iter().map(inverted).collect()
}

fn inverted(Test { group, name, run }: Test) -> Result<Test> {
    let listed = REASONS.iter().find(|(case, _)| name.contains(&format!("/{case}/")));
    let (_, reason) = listed.with_context(|| format!("no reason is listed for {name}"))?;
    Ok(Test::new(group, name, move || match run() {
        Outcome::Failed(why) if why.contains(reason) => Ok(()),
        Outcome::Failed(why) => bail!("it should fail with `{reason}`, not with: {why}"),
        Outcome::Passed | Outcome::Skipped(_) => bail!("a wrong case did not fail"),
    }))
}

//! How the CI systems differ, as far as it matters above them.

use crate::gate::SystemTraits;
use crate::rules::Job;

/// Known without access to the system.
pub fn traits_of(job: &Job) -> SystemTraits {
    let plain = |name| SystemTraits {
        name,
        lists_across_jobs: false,
        numbers_builds: false,
        can_restart: false,
        cancels_at_once: false,
    };
    match job {
        Job::Pipeline(_) => SystemTraits {
            lists_across_jobs: true,
            can_restart: true,
            cancels_at_once: true,
            ..plain("Azure DevOps")
        },
        Job::Jenkins(_) => SystemTraits { numbers_builds: true, ..plain("Jenkins") },
        Job::Workflow(_) => SystemTraits { can_restart: true, ..plain("GitHub Actions") },
    }
}

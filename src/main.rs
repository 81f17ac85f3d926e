use std::{env, process::ExitCode};

use rookery_orchestrator::{Process, run};

fn main() -> ExitCode {
    rookery_os::process::become_helper_if_asked();
    run(Process {
        arguments: env::args_os().collect(),
        variables: env::vars_os().collect(),
        cwd: env::current_dir(),
        program: env::current_exe(),
    })
}

use std::{env, process::ExitCode};

use rookery_orchestrator::{Process, run};

fn main() -> ExitCode {
    rookery_os::process::become_helper_if_asked();
    run(Process {
        arguments: env::args_os().collect(),
        variables: rookery_os::inherited::variables(env::vars_os()),
        cwd: env::current_dir(),
        program: env::current_exe(),
    })
}

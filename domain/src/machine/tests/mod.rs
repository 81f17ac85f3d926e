mod approvals;
mod calls;
mod crashes;
mod forks;
mod parking;
mod rig;
mod turns;

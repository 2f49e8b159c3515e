//! Uses lpf as its clients do, from a temporary directory. `LPF_PREFIX` names an installation with MPI.

mod alp;
mod cargo;
mod foreign;
mod manual;
mod user;

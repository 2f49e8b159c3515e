//! The results, for people to read.

use std::io::{self, Write};

use lpf::machine::{Costs, Estimate, Machine};

pub fn write(out: &mut impl Write, title: &str, machine: &Machine) -> io::Result<()> {
    writeln!(out, "{title}\n")?;
    writeln!(out, "barrier latency (s)  {}", cell(machine.barrier).trim_end())?;
    writeln!(out, "memcpy (s/byte)      {}  {}\n", cell(machine.memcpy), throughput(machine.memcpy))?;
    writeln!(out, "message bytes  {:29}  {:29}  throughput per process", "g (s/byte)", "l (s)")?;
    for &Costs { message_size, g, l } in machine.sizes() {
        writeln!(out, "{message_size:>13}  {}  {}  {}", cell(g), cell(l), throughput(g))?;
    }
    Ok(())
}

fn cell(Estimate { median, interval }: Estimate) -> String {
    let interval = interval.map_or("too few samples".into(), |(low, high)| format!("{low:.2e}, {high:.2e}"));
    format!("{:29}", format!("{median:.2e} [{interval}]"))
}

fn throughput(time_per_byte: Estimate) -> String {
    format!("{:>9.1} MB/s", 1e-6 / time_per_byte.median)
}

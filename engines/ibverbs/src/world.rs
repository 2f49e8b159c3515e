//! A job on verbs, over another engine that starts its teams and carries their addresses.

use std::collections::HashSet;
use std::sync::Arc;

use lpf_core::{Context, Interface, Pid, Transport, World, print_line};
use lpf_job::Settings;
use parking_lot::Mutex;

use crate::endpoint::Endpoint;
use crate::port::{Port, Wishes};
use crate::team::Team;
use crate::{Result, mailboxes};

/// One process's open port and registered mailboxes, in a job where every process has them.
pub struct Adapter(Endpoint);

impl Adapter {
    /// Asks whether every process of `world` has a usable device. All get the same answer: an adapter, or
    /// the reason why the first process that has none has none. The outer error is a bad setting, or a
    /// failure of `world`.
    ///
    /// Collective, outside any team.
    pub fn open(world: &dyn World, settings: &Settings) -> Result<std::result::Result<Self, String>> {
        let wishes = Wishes::from_env()?;
        let opened = mailboxes::capacity(world.size())
            .and_then(|capacity| Endpoint::new(Port::choose(&wishes)?, world.size(), capacity));
        let mut everyone = everyone(world)?;
        let objection = opened.as_ref().err().map(|cause| format!("on rank {}, {cause}", world.rank()));
        if let Some(first) = first_objection(&mut everyone, &objection.unwrap_or_default())? {
            return Ok(Err(first));
        }

        let mut endpoint = opened?;
        let node = everyone.node_of(world.rank())?;
        let neighbours =
            (0..world.size()).filter(|&rank| everyone.node_of(rank).is_ok_and(|its| its == node));
        endpoint.spin = lpf_shared::spin_for(neighbours.count() as u32, settings.spin);
        if settings.log_level > 0 {
            let (rank, port) = (world.rank(), &endpoint.port);
            let (gid, mtu) = (port.gid, port.facts.mtu);
            print_line(format_args!(
                "rank {rank} uses {port}, GID {} ({}), MTU {mtu}",
                gid.index, gid.address
            ));
        }
        Ok(Ok(Self(endpoint)))
    }
}

/// The team of all processes. Collective, outside any team.
fn everyone(world: &dyn World) -> Result<Context> {
    let team = if world.rank() == 0 {
        world.summon(&Vec::from_iter(0..world.size()))
    } else {
        world.await_summons()
    };
    Ok(Context::new(team?, Interface::Rust))
}

/// Returns the text of the lowest pid whose `own` is not empty.
fn first_objection(team: &mut Context, own: &str) -> Result<Option<String>> {
    let objections = team.consult("looking for RDMA devices", &[(0, own.as_bytes())])?;
    let first = broadcast(team, objections.first().map_or(&[], |(_, text)| text))?;
    Ok((!first.is_empty()).then(|| String::from_utf8_lossy(&first).into_owned()))
}

/// Returns the bytes of pid 0. The others give none.
fn broadcast(team: &mut Context, bytes: &[u8]) -> Result<Vec<u8>> {
    let receivers = if bytes.is_empty() { 0 } else { team.nprocs() };
    let letters: Vec<_> = (0..receivers).map(|pid| (pid, bytes)).collect();
    Ok(team.consult("starting a team on verbs", &letters)?.pop().unwrap_or_default().1)
}

/// The processes of another [`World`], with teams that move their bytes over verbs.
pub struct VerbsWorld {
    carrier: Box<dyn World>,
    /// `None` after the end of the job.
    endpoint: Mutex<Option<Arc<Mutex<Endpoint>>>>,
    /// The teams that this process has led, whose members are still connected for their barrier.
    led: Mutex<HashSet<Vec<Pid>>>,
}

impl VerbsWorld {
    /// `adapter` was opened on `carrier`. One thread at a time may use the result and its transports.
    pub fn new(carrier: Box<dyn World>, adapter: Adapter) -> Self {
        Self { carrier, endpoint: Mutex::new(Some(Arc::new(Mutex::new(adapter.0)))), led: Mutex::default() }
    }

    /// The leader's `roll` is the members, and then whether their team is new. Its broadcast is also the
    /// barrier after which nobody reads the mailboxes for an earlier team.
    fn form(&self, carrier: Box<dyn Transport>, roll: &[Pid]) -> Result<Box<dyn Transport>> {
        let endpoint = self.endpoint.lock().clone().ok_or("the job has ended")?;
        let mut carrier = Context::new(carrier, Interface::Rust);
        let mut members: Vec<Pid> =
            bytemuck::pod_collect_to_vec(&broadcast(&mut carrier, bytemuck::cast_slice(roll))?);
        let is_new = members.pop() == Some(1);
        Ok(Box::new(Team::form(endpoint, carrier, members, is_new)?))
    }

    /// A peer's last flags may still be on their way out of its adapter, until all have come here.
    fn disconnect(&self) -> Result {
        // A carrier that has ended did so on all processes together.
        if !self.has_ended() {
            everyone(&*self.carrier)?.consult("ending a job on verbs", &[])?;
        }
        *self.endpoint.lock() = None;
        Ok(())
    }
}

impl World for VerbsWorld {
    fn rank(&self) -> Pid {
        self.carrier.rank()
    }

    fn size(&self) -> Pid {
        self.carrier.size()
    }

    fn summon(&self, members: &[Pid]) -> Result<Box<dyn Transport>> {
        let is_new = self.led.lock().insert(members.to_vec());
        self.form(self.carrier.summon(members)?, &[members, &[is_new.into()]].concat())
    }

    fn await_summons(&self) -> Result<Box<dyn Transport>> {
        self.form(self.carrier.await_summons()?, &[])
    }

    fn finish(&self) {
        if let Err(cause) = self.disconnect() {
            print_line(format_args!("process {}, at the end of the job: {cause}", self.rank()));
            return self.abandon(1);
        }
        self.carrier.finish();
    }

    fn has_ended(&self) -> bool {
        self.carrier.has_ended()
    }

    fn abandon(&self, status: i32) {
        self.carrier.abandon(status);
    }
}

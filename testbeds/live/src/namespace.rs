//! A private network namespace and the veth pairs in it.
//!
//! The namespace has no name and no mount: only our descriptor and sockets hold it. However the
//! process ends, the kernel removes it with everything inside, and no two runs can collide.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};
use std::{io, panic, thread};

use caps::{CapSet, Capability};
use netlink_packet_core::{
    NLM_F_ACK, NLM_F_CREATE, NLM_F_EXCL, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload,
};
use netlink_packet_route::RouteNetlinkMessage;
use netlink_packet_route::link::{
    InfoData, InfoKind, InfoVeth, LinkAttribute, LinkFlags, LinkInfo, LinkMessage,
};
use netlink_sys::{Socket, protocols::NETLINK_ROUTE};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{getegid, geteuid};

use crate::Error;

/// Whether this thread has `capability`, in its own user namespace.
pub(crate) fn is_capable(capability: Capability) -> bool {
    caps::has_cap(None, CapSet::Effective, capability).unwrap_or(false)
}

/// Moves the process into a new user namespace, where it may make network namespaces. It keeps its
/// user and group, so that its files do too. The kernel refuses once a second thread exists.
pub(crate) fn enter_user_namespace() -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare(CloneFlags::CLONE_NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

/// Raises the limit on open files to at least `needed`.
pub(crate) fn allow_descriptors(needed: u64) -> Result<(), Error> {
    let (current, allowed) = descriptor_limits();
    if current >= needed {
        return Ok(());
    }
    setrlimit(Resource::RLIMIT_NOFILE, needed, allowed.max(needed))
        .map_err(|_| Error::Descriptors { needed, allowed })
}

/// Raises that limit as far as it goes without privileges.
pub(crate) fn allow_all_descriptors() {
    let _ = allow_descriptors(descriptor_limits().1);
}

/// The soft and the hard limit on open files.
fn descriptor_limits() -> (u64, u64) {
    getrlimit(Resource::RLIMIT_NOFILE).expect("every Linux has this limit")
}

/// Lets the programs that this thread starts keep `capability`. In a user namespace we are not root,
/// so they would lose any that is not ambient.
pub(crate) fn make_ambient(capability: Capability) -> io::Result<()> {
    if geteuid().is_root() {
        return Ok(());
    }
    let raise = |set| caps::raise(None, set, capability).map_err(io::Error::other);
    raise(CapSet::Inheritable)?;
    raise(CapSet::Ambient)
}

/// A network namespace in which the kernel sends nothing of its own.
#[derive(Debug)]
pub(crate) struct Namespace {
    handle: File,
    netlink: Socket,
}

impl Namespace {
    pub(crate) fn new() -> io::Result<Self> {
        on_own_thread(|| {
            unshare(CloneFlags::CLONE_NEWNET)?;
            // IPv6 would solicit routers on every link. IPv4 is silent without an address.
            match fs::write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1") {
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
                _ => {}
            }
            Ok(Self {
                handle: File::open("/proc/thread-self/ns/net")?,
                netlink: Socket::new(NETLINK_ROUTE)?,
            })
        })
    }

    /// By which another process can enter it, through `/proc`.
    pub(crate) fn descriptor(&self) -> RawFd {
        self.handle.as_raw_fd()
    }

    /// Does `work` inside the namespace. Sockets that it opens stay there.
    pub(crate) fn within<T: Send>(&self, work: impl FnOnce() -> T + Send) -> io::Result<T> {
        on_own_thread(|| {
            setns(&self.handle, CloneFlags::CLONE_NEWNET)?;
            Ok(work())
        })
    }

    /// Adds a veth pair with one queue each way and this `mtu`, and brings it up.
    pub(crate) fn add_veth(&self, name: &str, peer: &str, mtu: u32) -> io::Result<()> {
        let one_queue = [LinkAttribute::NumTxQueues(1), LinkAttribute::NumRxQueues(1)];
        let [mut pair, far_end] = [name, peer].map(|name| {
            let mut end = link_named(name);
            end.attributes.extend(one_queue.clone());
            end
        });
        pair.attributes.push(LinkAttribute::LinkInfo(vec![
            LinkInfo::Kind(InfoKind::Veth),
            LinkInfo::Data(InfoData::Veth(InfoVeth::Peer(far_end))),
        ]));
        self.request(pair, NLM_F_CREATE | NLM_F_EXCL)?;
        // An end cannot come up before its peer exists.
        self.raise(name, Some(mtu))?;
        self.raise(peer, Some(mtu))
    }

    /// Brings an interface up, with this `mtu` if one is given.
    pub(crate) fn raise(&self, name: &str, mtu: Option<u32>) -> io::Result<()> {
        let mut link = link_named(name);
        link.header.flags = LinkFlags::Up;
        link.header.change_mask = LinkFlags::Up;
        link.attributes.extend(mtu.map(LinkAttribute::Mtu));
        self.request(link, 0)
    }

    fn request(&self, link: LinkMessage, flags: u16) -> io::Result<()> {
        self.ask(RouteNetlinkMessage::NewLink(link), flags)
    }

    /// Has the kernel make a change.
    pub(crate) fn ask(&self, change: RouteNetlinkMessage, flags: u16) -> io::Result<()> {
        let mut request = NetlinkMessage::from(change);
        request.header.flags = NLM_F_REQUEST | NLM_F_ACK | flags;
        request.finalize();
        let mut bytes = vec![0; request.buffer_len()];
        request.serialize(&mut bytes);
        self.netlink.send(&bytes, 0)?;
        let (reply, _) = self.netlink.recv_from_full()?;
        let reply = NetlinkMessage::<RouteNetlinkMessage>::deserialize(&reply);
        match reply.map_err(io::Error::other)?.payload {
            NetlinkPayload::Error(answer) if answer.code.is_none() => Ok(()),
            NetlinkPayload::Error(refusal) => Err(refusal.to_io()),
            _ => Err(io::Error::other("netlink did not acknowledge the request")),
        }
    }
}

pub(crate) fn link_named(name: &str) -> LinkMessage {
    let mut link = LinkMessage::default();
    link.attributes.push(LinkAttribute::IfName(name.to_owned()));
    link
}

/// A thread that enters a network namespace may lack the right to return, so it is used only once.
pub(crate) fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| joined(scope.spawn(work)))
}

/// Waits for a thread, and passes on its panic.
pub(crate) fn joined<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|p| panic::resume_unwind(p))
}

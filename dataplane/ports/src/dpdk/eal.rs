//! Starting DPDK's environment abstraction layer, which a process can do only once.

use std::cmp::Reverse;
use std::ffi::{CStr, CString, c_char, c_int};

use weir_dpdk_sys as sys;

use super::card::Card;
use super::lock::control;
use crate::pci::Sysfs;
use crate::{PortError, PortSpec, allowed_cores};

/// Arguments by which a user takes charge of DPDK's memory.
const MEMORY: &[&str] = &[
    "-m",
    "--no-huge",
    "--huge-dir",
    "--socket-mem",
    "--in-memory",
    "--single-file-segments",
];

/// Starts DPDK for `ports`, unless it has been started.
pub(crate) fn start(ports: &[PortSpec], given: &[String]) -> Result<(), PortError> {
    let mut control = control();
    if control.started {
        return Ok(());
    }
    let (machine, arguments) = (Sysfs::at("/"), arguments(ports, given));
    for card in ports.iter().filter_map(Card::of) {
        machine.admit(card.address)?;
    }
    if !arguments.iter().any(|word| word == "--no-huge") {
        machine.require_huge_pages()?;
    }
    let failed = |cause: String| PortError::DpdkStart {
        arguments: arguments[1..].join(" "),
        cause,
    };
    let words = arguments.iter().map(|word| CString::new(&**word));
    let words: Result<Vec<_>, _> = words.collect();
    let words = words.map_err(|cause| failed(cause.to_string()))?;
    // DPDK pins the thread that starts it, so a short-lived thread does that.
    let starter = std::thread::spawn(|| {
        let words = words.into_iter().map(CString::into_raw);
        let mut words: Vec<*mut c_char> = words.collect();
        let count = words.len() as c_int;
        words.push(std::ptr::null_mut());
        // SAFETY: the list has `count` strings, and neither it nor they are ever freed.
        match unsafe { sys::rte_eal_init(count, words.leak().as_mut_ptr()) } {
            0.. => Ok(()),
            _ => Err(last_error()),
        }
    });
    let outcome = starter.join();
    outcome.expect("the thread only calls C").map_err(failed)?;
    control.started = true;
    Ok(())
}

/// The EAL arguments: our defaults for what the user leaves out, and then the user's.
fn arguments(ports: &[PortSpec], given: &[String]) -> Vec<String> {
    let gives = |options: &[&str]| {
        let is_one = |word: &String| options.iter().any(|option| word.starts_with(option));
        given.iter().any(is_one)
    };
    let mut words = String::from("weir --log-level=*:error --no-telemetry");
    if !gives(&["-l", "-c", "--lcores"]) {
        // One lcore, so that DPDK starts no workers of its own.
        let cores: Vec<_> = allowed_cores().iter().map(usize::to_string).collect();
        words += &format!(" --lcores=0@({})", cores.join(","));
    }
    // A card is named once, however many of its ports are used, and with any arguments it has.
    let mut cards = Vec::from_iter(ports.iter().filter_map(Card::of));
    cards.sort_by_key(|card| (card.address, Reverse(card.device_arguments().len())));
    cards.dedup_by_key(|card| card.address);
    let has_cards = !cards.is_empty() || gives(&["-a", "--allow", "-b", "--block"]);
    if !has_cards {
        words += " --no-pci";
    }
    if !has_cards && !gives(MEMORY) {
        words += " --no-huge -m 128";
    }
    // Without shared files, any number of processes can run side by side.
    if !gives(&["--file-prefix", "--proc-type", "--in-memory", "--no-shconf"]) {
        let plain = words.contains("--no-huge") || gives(&["--no-huge", "--legacy-mem"]);
        words += if plain {
            " --no-shconf"
        } else {
            " --in-memory"
        };
    }
    let allowed = (cards.iter()).map(|card| format!("--allow={}", card.device_arguments()));
    let ours = words.split(' ').map(String::from).chain(allowed);
    ours.chain(given.iter().cloned()).collect()
}

/// Why this thread's last call to DPDK failed.
pub(super) fn last_error() -> String {
    // SAFETY: reads a variable of this thread.
    describe(unsafe { sys::weir_errno() })
}

pub(super) fn describe(code: c_int) -> String {
    // SAFETY: the answer is a string that lasts until this thread's next such call.
    let text = unsafe { CStr::from_ptr(sys::rte_strerror(code.abs())) };
    text.to_string_lossy().into_owned()
}

/// Gives this thread its own cache in every mempool. Without one it is slower, but still right.
#[inline]
pub(crate) fn register_thread() {
    struct Registration;
    impl Drop for Registration {
        fn drop(&mut self) {
            // SAFETY: concerns this thread alone, and does nothing to one that is not registered.
            unsafe { sys::rte_thread_unregister() };
        }
    }
    thread_local!(static REGISTRATION: Registration = {
        // SAFETY: concerns this thread alone, and fails harmlessly if DPDK has not been started.
        unsafe { sys::rte_thread_register() };
        Registration
    });
    REGISTRATION.with(|_| ());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(port: &str, given: &str) -> String {
        let given: Vec<_> = given.split_whitespace().map(String::from).collect();
        let ports = Vec::from_iter(port.split(' ').map(|port| port.parse().unwrap()));
        let words = arguments(&ports, &given);
        words[3..].join(" ")
    }

    #[test]
    fn only_the_named_cards_are_taken_and_only_they_need_huge_pages() {
        assert_eq!(
            line("dpdk:net_ring0", "-l 1"),
            "--no-pci --no-huge -m 128 --no-shconf -l 1"
        );
        assert_eq!(
            line("dpdk:0000:03:00.0,rxq_cqe_comp_en=0", "-l 1"),
            "--in-memory --allow=0000:03:00.0,rxq_cqe_comp_en=0 -l 1"
        );
        assert_eq!(
            line("dpdk:03:00.0/0 dpdk:03:00.0/1,mr_ext_memseg_en=0", "-l 1"),
            "--in-memory --allow=0000:03:00.0,mr_ext_memseg_en=0 -l 1"
        );
        assert_eq!(
            line("dpdk:net_memif0", "-l1 --huge-dir /h --file-prefix a"),
            "--no-pci -l1 --huge-dir /h --file-prefix a"
        );
    }
}

//! Finds the system's DPDK, compiles the shim and generates the bindings.

fn main() {
    println!("cargo::rerun-if-changed=src/shim.h");
    println!("cargo::rerun-if-changed=src/shim.c");
    #[cfg(feature = "dpdk")]
    if let Err(cause) = bind() {
        println!(
            "cargo::error=the dpdk feature needs DPDK 22.11 or later, pkg-config and libclang; \
             on Debian, run `apt install libdpdk-dev libclang-dev pkg-config`"
        );
        for line in cause.to_string().lines().filter(|line| !line.is_empty()) {
            println!("cargo::error={line}");
        }
    }
}

#[cfg(feature = "dpdk")]
fn bind() -> Result<(), Box<dyn std::error::Error>> {
    const FUNCTIONS: &str = "weir_.*|rte_eal_(init|has_hugepages)|rte_thread_(un)?register|\
        rte_dev_(probe|remove)|rte_strerror|rte_eth_(rx|tx)_queue_setup|rte_eth_stats_get|\
        rte_eth_dev_(info_get|configure|adjust_nb_rx_tx_desc|start|stop|close|[gs]et_mtu|\
        get_port_by_name|socket_id|is_valid_port|is_removed)|rte_eth_(macaddr_get|promiscuous_enable)";

    let mut finder = pkg_config::Config::new();
    finder.atleast_version("22.11");
    let includes = finder.cargo_metadata(false).probe("libdpdk")?.include_paths;
    let mut flags: Vec<_> = (includes.iter())
        .map(|path| format!("-I{}", path.display()))
        .collect();
    // DPDK's headers need this much of x86, and DPDK itself needs more.
    if std::env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        flags.push("-msse4.2".into());
    }
    let mut shim = cc::Build::new();
    shim.file("src/shim.c").flags(&flags).opt_level(3);
    shim.try_compile("weir_dpdk_shim")?;
    // The linker wants libraries after the code that uses them.
    finder.cargo_metadata(true).probe("libdpdk")?;

    bindgen::builder()
        .header("src/shim.h")
        .clang_args(flags)
        .allowlist_function(FUNCTIONS)
        .allowlist_var("WEIR_.*|RTE_MAX_ETHPORTS")
        .opaque_type("rte_mbuf|rte_mempool")
        .derive_default(true)
        .generate_comments(false)
        .formatter(bindgen::Formatter::None)
        .generate()?
        .write_to_file(std::path::Path::new(&std::env::var("OUT_DIR")?).join("bindings.rs"))?;
    Ok(())
}

//! Keeps the provider's code mapped after `dlclose`, since its handlers for `fork` and its
//! libraries' destructors for threads stay registered.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}

//! Commands that compile nothing, and what all of them share.

use std::process::{Command, Stdio};

use crate::support::*;

#[test]
fn a_state_that_is_not_there_is_empty_and_stays_away() {
    let folder = Folder::with(&[]);
    assert_eq!(folder.run("findings --json").exits(0).stdout, "[]\n");
    folder.run("show 12").exits(2).says("no campaign has run");
    assert!(folder.snapshot().is_empty());
}

#[test]
fn completions_and_man_pages_come_from_the_options() {
    let folder = Folder::with(&[]);
    folder.run("completions bash").exits(0).says("--no-matrix");
    folder.run("man --out man").exits(0);
    assert!(folder.read("man/ciccada-minimize.1").contains("interestingness"));
}

#[test]
fn a_pipe_that_closes_early_is_no_error() {
    let folder = Folder::with(&[]);
    let mut child =
        folder.command("generate --count 100000").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));
}

#[test]
fn input_past_a_limit_is_refused_with_the_limit() {
    let nested = format!("{CRASHER}int a = {}1{};", "(".repeat(2001), ")".repeat(2001));
    let folder = Folder::with(&[("nested.cu", &nested), ("any.sh", "#!/bin/sh\ntest -s nested.cu")]);
    folder.run("minimize --test any.sh nested.cu").exits(2).says("2000 deep");
    std::fs::File::create(folder.path().join("huge.cu")).unwrap().set_len(257 << 20).unwrap();
    folder.run("check -- nvcc -c huge.cu").exits(2).says("256 MiB");
}

#[test]
fn a_missing_installer_is_named() {
    let folder = Folder::with(&[]);
    let install = |version| {
        Ran::of(
            Command::new(BINARY)
                .args(["toolkit", "install", version])
                .env("PATH", folder.path())
                .env("XDG_CACHE_HOME", folder.path()),
        )
        .exits(2)
    };
    install("13.5").says("python3 with pip");
    install("12.4").says("micromamba");
}

#[test]
fn two_installs_at_once_give_one_toolkit() {
    let folder = Folder::with(&[("ciccada/toolkits/13.0/left-by-a-killed-install", "")]);
    let install = || {
        Ran::of(Command::new(BINARY).args(["toolkit", "install", "13.0"]).env("XDG_CACHE_HOME", folder.path())).exits(0)
    };
    let (first, second) = std::thread::scope(|scope| {
        let other = scope.spawn(install);
        (install(), other.join().unwrap())
    });
    assert_eq!(first.stdout, second.stdout);
    assert_eq!([&first, &second].iter().filter(|ran| ran.stderr.contains("NVIDIA's licence")).count(), 1);
    assert!(!folder.path().join("ciccada/toolkits/13.0/left-by-a-killed-install").exists());
    Ran::of(Command::new(first.stdout.trim()).arg("--version")).exits(0).says("release 13.0");
}

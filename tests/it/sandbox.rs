//! What a submission cannot do to the service.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use ciccada::nvcc::Arguments;
use ciccada::process::{Confinement, Process, Runner, Workspace};
use serde_json::json;

use crate::support::*;

fn confined(readable: &[PathBuf]) -> Runner {
    Runner { confinement: Some(Confinement::new(readable.to_vec()).unwrap().into()), ..Runner::default() }
}

#[test]
fn no_uploaded_file_is_taken_for_a_library_or_a_tool() {
    let folder = Folder::with(&[]);
    let service = Service::start(&folder, NO_FUZZING, "");
    // The loader stops with "invalid ELF header" if it opens one of these.
    let decoys =
        ["libc.so.6", "libm.so.6", "glibc-hwcaps/x86-64-v2/libc.so.6", "gcc", "ptxas", "nvcc.profile", "specs"];
    let mut files = decoys.map(|name| json!({ "name": name, "text": "not a program\n".repeat(100) })).to_vec();
    files.push(json!({ "name": "a.cu", "text": "int a;" }));
    let id = service.submit_upload(&json!({ "files": files, "args": ["-c", "a.cu"] }));
    let outcome = service.outcome(&id);
    assert_eq!(outcome["reason"], "it compiles", "{outcome}");
}

#[test]
fn a_misspelt_mode_is_refused_since_nvcc_would_link() {
    let folder = Folder::with(&[]);
    let service = Service::start(&folder, NO_FUZZING, "");
    for word in ["-device-c", "-compile", "--c", "--dc", "---cubin"] {
        let (status, reason) = service.post("", &["-forward-unknown-to-host-compiler", word, "a.cu"]);
        assert!(status == 400 && reason.contains(word), "{word}: {status} {reason}");
    }
}

/// The guards on a submission hold only if ciccada and nvcc agree on what each word is.
#[test]
fn options_are_read_as_nvcc_lists_them() {
    let help = Ran::of(Command::new(nvcc("13.5")).arg("--help")).exits(0).stdout;
    let pattern = regex::Regex::new(r"(?m)^--([\w-]+) (.*?) *\(-([\w-]+)\) *$").unwrap();
    let listed: Vec<[&str; 3]> = pattern.captures_iter(&help).map(|found| found.extract().1).collect();
    assert!(listed.len() > 100);
    let name_of = |word: &str| Arguments::parse([word]).0.remove(0).name;
    for &[long, operand, short] in &listed {
        for word in [format!("--{long}"), format!("-{short}")] {
            let takes_next = Arguments::parse([&word, "next"]).0.len() == 1;
            // The help shows no operand for -MF.
            assert_eq!(takes_next, !operand.is_empty() || short == "MF", "{word}");
        }
        if long != short && name_of(&format!("--{long}")) == name_of(&format!("-{short}")) {
            let is_listed = |wanted: &str| listed.iter().any(|[_, _, short]| *short == wanted);
            // `-library` is `-l ibrary`, to nvcc too.
            let is_joined = long.starts_with(short) && !operand.is_empty() && short.len() == 1;
            assert!(is_listed(long) || is_joined || name_of(&format!("-{long}")) != format!("-{short}"), "-{long}");
            assert!(is_listed(long) || name_of(&format!("--{short}")) != format!("-{short}"), "--{short}");
        }
    }
}

#[test]
fn a_confined_process_runs_nothing_of_the_jobs_and_touches_nothing_else() {
    let (folder, workspace) = (Folder::with(&[("file", "")]), Workspace::new().unwrap());
    std::fs::copy("/bin/true", workspace.path().join("program")).unwrap();
    let bystander = folder.start(Command::new("sleep").arg("600"), "log");
    let works = |runner: &Runner, script: &str| {
        runner.run(&Process::new(["bash", "-c", script], workspace.path())).unwrap().status == 0
    };
    let scripts = [
        "./program".to_owned(),
        format!("kill -0 {}", bystander.0.id()),
        format!("chmod 600 '{}/file'", folder.path().display()),
        "mkfifo pipe && rm pipe".to_owned(),
    ];
    let allowed: Vec<_> = scripts.iter().filter(|script| works(&confined(&[]), script)).collect();
    assert!(allowed.is_empty(), "{allowed:?}");
    assert!(scripts.iter().all(|script| works(&Runner::default(), script)));
}

#[test]
fn no_other_interface_of_the_kernel_gives_a_confined_process_a_socket() {
    let source = r#"#include <errno.h>
        #include <string.h>
        #include <sys/socket.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int count, char **words) {
          int pair[2], result;
          if (!strcmp(words[1], "pair")) return socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) ? errno : 0;
          if (!strcmp(words[1], "x32")) return syscall(SYS_socket | 0x40000000, AF_UNIX, SOCK_STREAM, 0) < 0;
          asm volatile("int $0x80" : "=a"(result) : "a"(359), "b"(AF_UNIX), "c"(SOCK_STREAM), "d"(0));
          return result < 0;
        }"#;
    let (folder, workspace) = (Folder::with(&[("bin/probe.c", source)]), Workspace::new().unwrap());
    Ran::of(Command::new("gcc").current_dir(folder.path()).args(["bin/probe.c", "-o", "bin/probe"])).exits(0);
    let probe = folder.path().join("bin/probe");
    let runner = confined(std::slice::from_ref(&probe));
    let status = |runner: &Runner, call: &str| {
        runner.run(&Process::new([probe.to_str().unwrap(), call], workspace.path())).unwrap().status
    };
    let killed = 128 + libc::SIGSYS;
    // A kernel without the 32-bit interface ends the process itself, before any filter.
    let on_i386 = Some(status(&Runner::default(), "i386")).filter(|&status| status == 128 + libc::SIGSEGV);
    let statuses = ["pair", "x32", "i386"].map(|call| status(&runner, call));
    assert_eq!(statuses, [libc::EACCES, killed, on_i386.unwrap_or(killed)]);
    assert!(["x32", "i386"].iter().all(|call| status(&Runner::default(), call) != killed));
}

#[test]
fn a_connection_that_never_finishes_its_headers_is_closed() {
    let folder = Folder::with(&[]);
    let service = Service::start(&folder, NO_FUZZING, "");
    let connections = ["", "GET /health HTTP/1.1\r\nHost: a", "GET /health HTTP/1.1\r\nHost: a\r\n\r\n"].map(|sent| {
        let mut connection = TcpStream::connect(service.url.trim_start_matches("http://")).unwrap();
        connection.write_all(sent.as_bytes()).unwrap();
        connection
    });
    assert_eq!(service.request("/health", "", None).0, 200);
    for mut connection in connections {
        // The limit is only there so that a broken build fails instead of hanging.
        connection.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        connection.read_to_end(&mut Vec::new()).unwrap();
    }
}

/// Debian's nvcc is a script in front of one whose profile is a link into /etc, and sites keep compilers anywhere.
#[test]
fn the_sandbox_admits_a_toolkit_and_a_host_compiler_wherever_they_are_and_says_when_it_cannot() {
    let (folder, root) = (Folder::with(&[]), toolkit("13.5").root());
    // nvcc does not quote its own folder.
    let site = tempfile::tempdir().unwrap();
    let at = |name: &str| site.path().join(name).display().to_string();
    let script = format!(
        r#"mkdir -p bin etc lib/cuda/bin gcc/bin gcc/libexec
        printf '#!/bin/sh\nexec %s/lib/cuda/bin/nvcc "$@"\n' "$PWD" >bin/nvcc
        cp '{root}/bin/nvcc' lib/cuda/bin
        sed 's,$(_HERE_),{root}/bin,' '{root}/bin/nvcc.profile' >etc/nvcc.profile
        ln -s "$PWD/etc/nvcc.profile" lib/cuda/bin
        cp "$(which as)" gcc/libexec
        printf '#!/bin/sh\nexec g++ -B%s/gcc/libexec "$@"\n' "$PWD" >gcc/bin/g++
        printf '#!/bin/sh\ncat %s/etc/licence && exec g++ "$@"\n' "$PWD" >gcc/bin/licensed-g++
        echo '#error the_secret' >etc/secret.h
        touch etc/licence
        chmod +x bin/* gcc/bin/*"#,
        root = root.display()
    );
    Ran::of(Command::new("sh").current_dir(site.path()).args(["-ec", &script])).exits(0);
    let start = |host: &str| {
        Service::start_through(&folder, &format!("{NO_FUZZING}toolkits = ['{}']", at("bin/nvcc")), "", |mut serve| {
            serve.env("NVCC_CCBIN", at(host));
            serve
        })
    };
    let service = start("gcc/bin/g++");
    let reason = |text: &str| service.outcome(&service.submit(text))["reason"].as_str().unwrap().to_owned();
    // Only the assembler sees this, as the last stage of all.
    assert!(reason(r#"asm(".error \"assembled\"");"#).contains("Error: assembled"));
    assert!(reason(&format!("#include \"{}\"", at("etc/secret.h"))).contains("Permission denied"));
    drop(service);
    let (status, refusal) = start("gcc/bin/licensed-g++").post("", &["a.cu"]);
    assert!(status == 503 && refusal.contains("licence: Permission denied"), "{refusal}");
}

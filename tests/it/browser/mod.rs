//! The dashboard in a real browser. Set CICCADA_TEST_SCREENSHOTS to a folder to keep pictures of it.

mod driver;

use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::json;

use self::driver::Browser;
use crate::support::*;

#[test]
fn a_user_submits_through_a_tls_proxy_to_a_remote_worker_and_comes_back_later() {
    let markup = "#error <img src=x onerror=\"document.title='broken'\">\n";
    let folder = Folder::with(&[
        ("my project/src/kernel - Copy.cu", "#include <solver/table.h>\n__device__ int *origin = table - 1;"),
        ("my project/include/solver/table.h", "__device__ int table[8];"),
        ("my project/notes.txt", ""),
        ("my project/.git/config", ""),
        ("markup/a.cu", markup),
        ("endless.cu", ENDLESS),
    ]);
    Ran::of(Command::new("tar").current_dir(folder.path()).args(["czf", "markup.tar.gz", "markup"])).exits(0);
    write_certificates(&folder);
    let nats = Nats::start(&folder, "");
    let settings = format!("{NO_FUZZING}toolkits = ['13.0', '13.5']");
    let service = Service::start(&folder, &settings, &format!("--jobs 0 --nats {}", nats.url));
    let (proxy, browser) = (TlsProxy::start(&folder, &service.url), Browser::open(&folder));
    browser.post("/url", json!({ "url": proxy.url }));
    browser.sign_in(&service.token);
    browser.shows("No worker is connected");
    let _worker = start_worker(&folder, &format!("--toolkit 13.5 --nats {}", nats.url));
    browser.shows("Waiting for submissions");
    let choose = |name: &str, toolkit: usize| {
        browser.click("nav [href='#submit']");
        browser.fill("#upload [name=files]", folder.path().join(name).to_str().unwrap());
        browser.shows(&format!("1 file: {name}"));
        browser.click(&format!("#upload option:nth-child({toolkit})"));
    };

    // No worker has this toolkit.
    choose("markup.tar.gz", 1);
    browser.fill("#upload textarea", "nvcc -c -DKEPT a.cu");
    browser.script("const button = document.querySelector('#upload .primary'); button.click(); button.click()");
    browser.shows("No worker with its toolkit");
    assert_eq!(service.get("/api/status")["submissions_waiting"], 1);
    browser.click_and_confirm(".delete button");
    browser.shows("Your submissions");

    choose("markup.tar.gz", 2);
    browser.fill("#upload textarea", "nvcc -c -DKEPT --made-up a.cu");
    browser.click("#upload .primary");
    browser.shows("`--made-up` is not allowed");
    browser.fill("#upload textarea", &format!("{}a.cu", "\u{e003}".repeat("--made-up a.cu".len())));
    browser.click("#upload .primary");
    browser.shows("<img src=x");
    browser.shows("nvcc -c -DKEPT markup/a.cu");
    assert_eq!(
        browser.script("return [document.title, document.images.length]"),
        json!(["There is no report – ciccada", 0])
    );
    browser.inspect("no-report");
    browser.click("#again");
    browser.shows("1 file: markup.tar.gz");
    let fields =
        "return [...document.querySelectorAll('#upload textarea, #upload select')].map((field) => field.value)";
    assert_eq!(browser.script(fields), json!(["nvcc -c -DKEPT a.cu", "13.5"]));

    browser.click("#clear");
    browser.drop_on_page(&folder.path().join("my project"));
    browser.shows("2 files: my project/include/solver/table.h, my project/src/kernel - Copy.cu");
    let log = "[1/9] Building CUDA object a.o\nFAILED: a.o\n/usr/local/cuda/bin/nvcc -ccbin g++-12 -I/home/me/p/include \
        -isystem /usr/local/cuda/include -MD -MT a.o -MF a.d -x cu -cubin '/home/me/p/src/kernel - Copy.cu' -o a.o\n";
    browser.script(&format!("document.querySelector('#upload textarea').value = {}", json!(log)));
    browser.inspect("submit");
    browser.click("#upload .primary");
    browser.shows("Left out, as the service has no use for them: -ccbin g++-12");
    browser.post("/url", json!({ "url": "about:blank" }));
    browser.post("/url", json!({ "url": format!("{}/#submissions", proxy.url) }));
    browser.shows("done ptxas");
    browser.inspect("submissions");
    browser.click("td.title a");
    browser.shows("Releases and architectures");
    browser.inspect("submission");
    browser.click("#download button");
    let is_report = |file: std::fs::DirEntry| {
        file.file_name().to_str().is_some_and(|name| name.starts_with("ptxas") && name.ends_with(".gz"))
    };
    eventually("the download", || std::fs::read_dir(folder.path()).unwrap().flatten().any(is_report).then_some(()));

    choose("endless.cu", 2);
    browser.click("#upload .primary");
    browser.shows("Reproducing the failure");
    browser.click("nav [href='#overview']");
    browser.shows("Minimizing a submission");
    browser.shows("running, 0 waiting");
    browser.click("nav [href='#submissions']");
    browser.shows("endless.cu");
    browser.click_and_confirm(".delete button");
    browser.shows("done ptxas");
    eventually("it to go", || (!browser.text().contains("endless")).then_some(()));
    browser.notifies("The submission is deleted");
    browser.click("nav [href='#overview']");
    browser.shows("Idle");
    assert_eq!(processes_in(&folder.path().join("scratch")), 0);

    browser.click_and_confirm("#logout button");
    browser.sign_in(&service.token);
    browser.click("nav [href='#submissions']");
    browser.shows("Your submissions");
    assert!(!browser.text().contains(".cu"), "the next user of this browser sees them");
}

#[test]
fn a_team_searches_marks_and_copies_findings() {
    let folder = Folder::of_format_1();
    let nats = Nats::start(&folder, "");
    let service = Service::start(&folder, NO_FUZZING, &format!("--jobs 0 --nats {}", nats.url));
    let (browser, findings) = (Browser::open(&folder), service.get("/api/findings?state=new"));
    let [id, other] = [0, 1].map(|index| id_of(&findings[index]));
    let title = || browser.script("return document.title");
    browser.post("/url", json!({ "url": service.url }));
    browser.sign_in("not the token");
    browser.shows("That is not this service's token.");
    browser.inspect("sign-in");
    browser.sign_in(&format!("\u{200b}{} ", service.token));
    browser.shows("Latest findings");
    assert_eq!(title(), "Overview – ciccada");
    browser.inspect("overview");

    // The page changes around what the user holds.
    browser.script(
        "window.link = document.querySelector('td.title a'); link.focus(); getSelection().selectAllChildren(link)",
    );
    service.submit("");
    browser.shows(&format!("{} waiting", service.get("/api/status")["submissions_waiting"]));
    assert_eq!(
        browser.script("return document.activeElement === link && `${getSelection()}` === link.innerText"),
        true
    );

    browser.go_to(&format!("findings/{id}"));
    browser.shows("What happened");
    assert!(
        browser.script("return document.querySelectorAll('pre .keyword, #builds .badge').length").as_u64() > Some(1)
    );
    browser.click("#copy button");
    browser.notifies("in the clipboard");
    browser.command("Browser.grantPermissions", json!({ "permissions": ["clipboardReadWrite"] }));
    let report = folder.run(&format!("show {id}")).exits(0).stdout;
    assert_eq!(browser.script("return navigator.clipboard.readText()").as_str().unwrap().trim(), report.trim());

    let stored = || service.get(&format!("/api/findings/{id}"))["reference"].clone();
    folder.run(&format!("mark {id} reported 1234")).exits(0);
    browser.click("#mark [value=reported]");
    browser.fill("#mark [name=reference]", "<b>4711</b>");
    browser.click("#mark button");
    browser.shows("meanwhile been marked as reported (1234)");
    assert_eq!(stored(), "1234");
    browser.click("#mark button");
    browser.notifies("Saved.");
    assert_eq!(stored(), "<b>4711</b>");

    browser.go_to(&format!("findings/{other}"));
    browser.shows(other);
    browser.click("#mark [value=duplicate]");
    browser.fill("#mark [name=search]", "4711");
    browser.click(&format!("#originals :only-child > [value='{id}']"));
    browser.click("#mark button");
    browser.shows("stands for the bug");
    assert_eq!(service.get(&format!("/api/findings/{other}"))["reference"], id);
    browser.inspect("finding");

    browser.click("nav [href='#findings']");
    browser.shows("<b>4711</b>");
    browser.inspect("findings");
    browser.fill("#filter [name=search]", "4711\n");
    browser.shows("1 finding\n");
    assert!(browser.text().contains(id) && title() == "1 finding – ciccada");
    let other_input = if findings[0]["input"] == "valid" { "invalid" } else { "valid" };
    browser.click(&format!("#filter [name=input] [value={other_input}]"));
    browser.shows("0 findings");
    browser.go_to(&format!("findings?search={other}"));
    browser.shows(&format!("duplicate {id}"));

    browser.click("nav [href='#rules']");
    browser.shows("Page 1 of");
    browser.inspect("rules");
    browser.fill("#filter [name=search]", "expr.variable\n");
    eventually("one page of rules", || (!browser.text().contains("Page 1 of")).then_some(()));
    browser.shows("expr.variable");
    for (page, message) in
        [("nowhere", "no such page"), ("findings/ffffffff", "no finding"), ("../api/status", "no such page")]
    {
        browser.go_to(page);
        browser.shows(message);
        assert_eq!(browser.script("return document.querySelector('main').innerText"), "Not found");
    }

    browser.click("nav [href='#overview']");
    browser.shows("Latest findings");
    service.running.end_with(Signal::SIGTERM);
    browser.shows("The service does not answer. What you see is from");
    assert_eq!(browser.script("return getComputedStyle(document.querySelector('main')).opacity < 1"), true);
}

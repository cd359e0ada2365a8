//! The dashboard in headless Chromium. Set CICCADA_TEST_SCREENSHOTS to a folder to keep pictures of it.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::*;

struct Browser {
    session: String,
    agent: ureq::Agent,
    _driver: Running,
}

impl Browser {
    fn open(folder: &Folder) -> Self {
        let log = std::fs::File::create(folder.path().join("driver.log")).unwrap();
        let driver =
            Running(Command::new("chromedriver").arg("--port=0").stdout(log).spawn().expect("chromedriver is missing"));
        let port = eventually("chromedriver", || {
            Some(folder.read("driver.log").split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        });
        let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --window-size=1200,900";
        let args: Vec<&str> =
            quiet.split(' ').chain(nix::unistd::geteuid().is_root().then_some("--no-sandbox")).collect();
        let options = json!({ "args": args, "prefs": { "download.default_directory": folder.path() } });
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let mut browser = Self { session: format!("http://127.0.0.1:{port}/session"), agent, _driver: driver };
        let opened = browser.post("", json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": options } } }));
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap_or_else(|| panic!("{opened}")));
        browser
    }

    fn post(&self, path: &str, body: Value) -> Value {
        self.agent
            .post(format!("{}{path}", self.session))
            .send_json(body)
            .unwrap()
            .body_mut()
            .read_json::<Value>()
            .unwrap()["value"]
            .take()
    }

    fn script(&self, script: &str) -> Value {
        self.post("/execute/sync", json!({ "script": script, "args": [] }))
    }

    /// Tries again if the page was redrawn in between.
    fn act(&self, selector: &str, action: &str, body: Value) {
        eventually(selector, || {
            let found = self.post("/element", json!({ "using": "css selector", "value": selector }));
            let element = found.as_object()?.iter().find(|(key, _)| key.starts_with("element-"))?.1.as_str()?;
            self.post(&format!("/element/{element}/{action}"), body.clone()).is_null().then_some(())
        });
    }

    fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({ "text": text }));
    }

    fn shows(&self, text: &str) {
        eventually(text, || self.script("return document.body.innerText").as_str()?.contains(text).then_some(()));
    }

    fn photograph(&self, name: &str) {
        if let Some(folder) = std::env::var_os("CICCADA_TEST_SCREENSHOTS") {
            let picture: Value =
                self.agent.get(format!("{}/screenshot", self.session)).call().unwrap().body_mut().read_json().unwrap();
            std::fs::write(
                std::path::Path::new(&folder).join(format!("{name}.png")),
                BASE64_STANDARD.decode(picture["value"].as_str().unwrap()).unwrap(),
            )
            .unwrap();
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.agent.delete(&self.session).call();
    }
}

#[test]
fn a_user_logs_in_uploads_marks_filters_and_downloads() {
    let markup = "#error <img src=x onerror=\"document.title='broken'\">\n";
    let folder = Folder::with(&[("crash.cu", CRASHER), ("markup.cu", markup)]);
    let (service, browser) = (Service::start(&folder, NO_FUZZING, ""), Browser::open(&folder));
    browser.post("/url", json!({ "url": service.url }));
    for (token, outcome) in [("not the token", "token is missing or wrong"), (&service.token, "Latest findings")] {
        browser.fill("#login input", token);
        browser.click("#login button");
        browser.shows(outcome);
    }
    let upload = |file: &str| {
        browser.click("a[href='#submit']");
        browser.fill("#upload [type=file]", folder.path().join(file).to_str().unwrap());
        browser.click("#upload button");
    };
    upload("markup.cu");
    browser.shows("<img src=x");
    assert_eq!(browser.script("return [document.title, document.images.length]"), json!(["ciccada", 0]));
    upload("crash.cu");
    browser.shows("Releases and architectures");
    browser.click("#download button");
    eventually("the download", || {
        folder
            .snapshot()
            .iter()
            .any(|(path, bytes)| path.extension().is_some_and(|ending| ending == "gz") && !bytes.is_empty())
            .then_some(())
    });

    browser.click("a[href='#overview']");
    browser.shows("Compiles a second");
    browser.photograph("overview");
    browser.click("main a[href^='#findings/']");
    browser.click("#mark option:nth-child(2)");
    browser.fill("#mark input", "<b>4711</b>");
    browser.click("#mark button");
    eventually("the new state", || (service.get("/api/findings")[0]["reference"] == "<b>4711</b>").then_some(()));
    browser.photograph("finding");
    browser.click("a[href='#findings']");
    browser.shows("1 findings");
    browser.photograph("findings");
    browser.click("#filter [name=stage] option:nth-child(2)");
    browser.click("#filter button");
    browser.shows("0 findings");
    browser.click("a[href='#rules']");
    browser.shows("expr.variable");
}

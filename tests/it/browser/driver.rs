//! Headless Chromium, through WebDriver.

use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::*;

pub struct Browser {
    session: String,
    agent: ureq::Agent,
    _driver: Running,
}

impl Browser {
    pub fn open(folder: &Folder) -> Self {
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
        let opened = browser.post("", json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": options, "acceptInsecureCerts": true } } }));
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap_or_else(|| panic!("{opened}")));
        browser
    }

    pub fn post(&self, path: &str, body: Value) -> Value {
        self.agent
            .post(format!("{}{path}", self.session))
            .send_json(body)
            .unwrap()
            .body_mut()
            .read_json::<Value>()
            .unwrap()["value"]
            .take()
    }

    pub fn script(&self, script: &str) -> Value {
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

    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    pub fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({ "text": text }));
    }

    /// Answers the question that the click brings up with yes.
    pub fn click_and_confirm(&self, selector: &str) {
        self.click(selector);
        eventually("the question", || self.post("/alert/accept", json!({})).is_null().then_some(()));
    }

    pub fn text(&self) -> String {
        self.script("return document.body.innerText").as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn shows(&self, text: &str) {
        eventually(text, || self.text().contains(text).then_some(()));
    }

    /// A notice is hidden again after some seconds, which a busy machine may miss.
    #[track_caller]
    pub fn notifies(&self, text: &str) {
        let notice = || self.script("return document.querySelector('#notice').textContent");
        eventually(text, || notice().as_str()?.contains(text).then_some(()));
    }

    pub fn go_to(&self, page: &str) {
        self.script(&format!("location.hash = {}", json!(page)));
    }

    pub fn sign_in(&self, token: &str) {
        self.fill("#login input", token);
        self.click("#login button");
    }

    /// A command of Chromium's own protocol.
    pub fn command(&self, name: &str, parameters: Value) {
        let answer = self.post("/goog/cdp/execute", json!({ "cmd": name, "params": parameters }));
        assert!(answer.get("error").is_none(), "{answer}");
    }

    /// As from a file manager.
    pub fn drop_on_page(&self, path: &Path) {
        for step in ["dragEnter", "dragOver", "drop"] {
            let data = json!({ "items": [], "files": [path], "dragOperationsMask": 1 });
            self.command("Input.dispatchDragEvent", json!({ "type": step, "x": 300, "y": 200, "data": data }));
        }
    }

    /// Checks the page in light and dark and on a phone, for text that is faint and for parts that are cut off.
    #[track_caller]
    pub fn inspect(&self, name: &str) {
        for (look, scheme, width) in [("phone", "light", 360), ("dark", "dark", 1200), ("light", "light", 1200)] {
            let screen = json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
            self.command("Emulation.setDeviceMetricsOverride", screen);
            let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
            self.command("Emulation.setEmulatedMedia", features);
            self.photograph(&format!("{name}-{look}"));
            assert_eq!(
                self.script(&format!("{}\nreturn flaws()", include_str!("flaws.js").replace("export ", ""))),
                json!([]),
                "{name}, {look}"
            );
        }
    }

    fn photograph(&self, name: &str) {
        if let Some(folder) = std::env::var_os("CICCADA_TEST_SCREENSHOTS") {
            let picture: Value =
                self.agent.get(format!("{}/screenshot", self.session)).call().unwrap().body_mut().read_json().unwrap();
            std::fs::write(
                Path::new(&folder).join(format!("{name}.png")),
                BASE64_STANDARD.decode(picture["value"].as_str().unwrap()).unwrap(),
            )
            .unwrap();
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the page shows:\n{}", self.text());
        }
        let _ = self.agent.delete(&self.session).call();
    }
}

pub struct Client;
impl Client {
    pub fn new(_: &str, _: &std::path::Path) -> anyhow::Result<Self> {
        anyhow::bail!("")
    }
    pub fn findings(&self, _: &crate::store::Filter) -> anyhow::Result<Vec<crate::store::Finding>> {
        anyhow::bail!("")
    }
}

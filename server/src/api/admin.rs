//! `picnic.v1.AdminService`

use picnic_proto::v1::admin_service_server::AdminService;
use picnic_proto::v1::{Device, DeviceState, ListDevicesRequest, ListDevicesResponse};
use tonic::{Request, Response, Result};

use crate::cards::Cards;

pub struct AdminApi {
    pub cards: Cards,
}

#[tonic::async_trait]
impl AdminService for AdminApi {
    async fn list_devices(
        &self,
        _: Request<ListDevicesRequest>,
    ) -> Result<Response<ListDevicesResponse>> {
        let devices = self.cards.named().map(|(name, card)| {
            let report = card.report();
            let state = if report.quarantine.is_some() {
                DeviceState::Quarantined
            } else {
                DeviceState::Ready
            };
            Device {
                name,
                location: card.spec().to_string(),
                algorithm: card.spec().level.algorithm().to_string(),
                state: state.into(),
                quarantine_cause: report
                    .quarantine
                    .map(|fault| fault.to_string())
                    .unwrap_or_default(),
                engines: report.engines,
                jobs: report.jobs,
                cycles: report.cycles,
                faults: report.faults.iter().sum(),
            }
        });
        Ok(Response::new(ListDevicesResponse { devices: devices.collect() }))
    }
}

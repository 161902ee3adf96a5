import re
import sys
from pathlib import Path

from semiblind.contracts.decoupling import CONTRACT
from semiblind.kafka.topics import prepare_topics
from tests.support.messages import report
from tests.support.system import until

SCRIPT = Path(__file__).parents[1] / "examples/faust_service.py"


def test_the_faust_service_acts_on_each_fresh_decision_and_resumes_where_it_stopped(system):
    def serve(until_id):
        data = f"--datadir={system.folder / 'faust'}"
        service = system.start(data, "worker", program=[sys.executable, SCRIPT])
        service.wait_for_log(f"{until_id} ")
        service.terminate()
        service.wait(60)
        return re.findall(r"(r\d+) ue-7: uplink (\w+), downlink (\w+)", service.log)

    def decided(count):
        answers = until(lambda: system.plain.read("decoupling.decisions")[count - 1 :])
        return [(each["id"], each["uplink"]["band"], each["downlink"]["band"]) for each in answers]

    prepare_topics(system.kafka, CONTRACT, 60)
    system.plain.send("decoupling.reports", [report()], key="centre", timestamp=1000)
    system.worker("decoupling")
    until(lambda: system.plain.read("decoupling.decisions"))
    for count, rsrp_dbm in [(2, -70.0), (3, -130.0)]:
        sent = report(sub6={"rsrp_dbm": {"pci-12": rsrp_dbm}})
        system.plain.send("decoupling.reports", [sent], key="centre")
        assert serve(sent["id"]) == decided(count)

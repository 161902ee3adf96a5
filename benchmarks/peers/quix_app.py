"""Quix Streams: a streaming data frame with one function for each event."""

from quixstreams import Application

from benchmarks.peers.job import Job

job = Job()
app = Application(
    broker_address=job.servers,
    consumer_group=job.group,
    auto_offset_reset="earliest",
    producer_extra_config={"linger.ms": 0.5, "socket.nagle.disable": True},
    loglevel="ERROR",
)
frame = app.dataframe(app.topic(job.source, value_deserializer="bytes"))
frame = frame.apply(lambda value: job.answer([job.validate(value)])[0])
frame.to_topic(app.topic(job.sink, key_serializer="str"), key=lambda answer: answer["ue"])
if job.feedback:
    app.dataframe(app.topic(job.feedback, value_deserializer="bytes")).update(job.keep)
app.run()

"""`make bench`: semiblind against other ways to write its apps, on Apache Kafka."""

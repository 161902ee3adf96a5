apiVersion: v2
name: semiblind
description: The semiblind workers and dashboard, for a Kafka that you already run
type: application
version: 0.3.0
kubeVersion: ">=1.27.0-0"

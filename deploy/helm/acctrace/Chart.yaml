apiVersion: v2
name: acctrace
description: A flight recorder for the GPU jobs of each node
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"

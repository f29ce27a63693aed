apiVersion: v2
name: ringtune
description: Finds a cluster's fastest collective-communication settings by measuring them
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.31.0-0"
keywords: [gpu, collectives, tuning]

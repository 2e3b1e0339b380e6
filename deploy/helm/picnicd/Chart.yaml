apiVersion: v2
name: picnicd
description: Replicas of the picnicd signing service, on a PostgreSQL database that you provide
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"

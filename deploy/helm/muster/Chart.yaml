apiVersion: v2
name: muster
description: A collector and console for Alibaba Sentinel
version: 0.2.0
kubeVersion: ">=1.25.0-0" # for port ranges in network policies

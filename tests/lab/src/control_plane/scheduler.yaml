apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: system.kubeconfig, qps: 1000, burst: 1000}
leaderElection: {leaderElect: false}
podMaxBackoffSeconds: 1
profiles:
  - plugins:
      score:
        # A preferred node wins whenever it is feasible, so that tests can place a Deployment.
        enabled: [{name: NodeAffinity, weight: 100}]

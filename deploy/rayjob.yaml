# One job on Kubernetes, with GPU workers that scale from zero. docs/cluster.md says what to fill in.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: pcct
spec:
  # KubeRay does not tell a job how many GPUs it could have, so --gpus repeats maxReplicas.
  entrypoint: >-
    python /home/ray/pcct-ray/jobs/pcct.py s3://BUCKET/in/ --categories food,service,ambience
    --output s3://BUCKET/out --gpus 8
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    # Ray asks for a token on every cluster, and this makes KubeRay create one and give it to every pod.
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions:
      idleTimeoutSeconds: 300
    headGroupSpec:
      rayStartParams:
        disable-usage-stats: "true"
      template:
        spec:
          containers:
            - name: head
              image: REGISTRY/pcct-ray
              envFrom:
                - secretRef: {name: pcct-storage}
              resources:
                requests: {cpu: "4", memory: 14Gi}
                limits: {cpu: "4", memory: 14Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: REGISTRY/pcct-ray
                envFrom:
                  - secretRef: {name: pcct-storage}
                resources:
                  requests: {cpu: "7", memory: 26Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "7", memory: 26Gi, nvidia.com/gpu: "1"}

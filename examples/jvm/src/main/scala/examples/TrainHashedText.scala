package examples

import scala.util.Using

import ndbridge._
import ndbridge.tensorflow.BatchTensors
import org.tensorflow.{Graph, Session}
import org.tensorflow.op.Ops
import org.tensorflow.types.{TFloat32, TInt64}

/** Logistic regression on hashed text, such as the 2^20 features of Spark's HashingTF. Neither the
  * features nor the gradient is ever dense: each step touches only the weights of its words.
  *
  * Usage: TrainHashedText DATASET WEIGHTS, where `features` and the 0-or-1 `label` are float32.
  */
object TrainHashedText {
  private val Epochs = 5L
  private val LearningRate = 0.05f

  def main(arguments: Array[String]): Unit = Using.Manager { use =>
    val dataset = NdDataset.open(arguments(0))
    val width = dataset.schema.get("features").shape.get(0)

    val graph = use(new Graph)
    val tf = Ops.create(graph)
    val indices = tf.placeholder(classOf[TInt64])
    val values = tf.placeholder(classOf[TFloat32])
    val labels = tf.placeholder(classOf[TFloat32])
    val weights = tf.variable(
      tf.withInitScope.zeros(tf.withInitScope.array(Array(width): _*), classOf[TFloat32])
    )

    // sparseTensorDenseMatMul has no gradient in TensorFlow Java, but a gather and a sum do.
    val rows = tf.gather(indices, tf.constant(0), tf.constant(1))
    val columns = tf.gather(indices, tf.constant(1), tf.constant(1))
    val touched = tf.gather(weights, columns, tf.constant(0))
    val logits = tf.math.unsortedSegmentSum(tf.math.mul(touched, values), rows, tf.size(labels))
    val loss =
      tf.sum(tf.math.sub(tf.math.softplus(logits), tf.math.mul(labels, logits)), tf.constant(0))
    val gradient = tf.gradients(loss, java.util.List.of(touched)).dy[TFloat32](0)
    val step = tf.scatterSub(weights, columns, tf.math.mul(gradient, tf.constant(LearningRate)))

    val session = use(new Session(graph))
    val batches = dataset.batches(64).columns("features", "label").shuffled(seed = 7)
    for (batch <- batches.epochs(Epochs))
      Using.resource(new BatchTensors(batch)) { tensors =>
        val features = tensors.sparse("features")
        val runner = session.runner.feed(indices, features.indices).feed(values, features.values)
        runner.feed(labels, tensors.dense("label")).addTarget(step).run().close()
      }
    NdFile.save(arguments(1), use(session.runner.fetch(weights).run()).get(0))
  }.get
}

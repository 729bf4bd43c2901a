package examples

import java.nio.file.Paths

import scala.util.Using

import ndbridge._
import ndbridge.tensorflow.{BatchTensors, Tensors}
import org.tensorflow.{Graph, Session}
import org.tensorflow.framework.optimizers.Adam
import org.tensorflow.op.Ops
import org.tensorflow.types.{TFloat32, TInt64}

/** Trains a softmax classifier on FOLDER/train, then writes FOLDER/weights.safetensors and, for
  * FOLDER/test, the dataset FOLDER/predictions. Usage: TrainSoftmax FOLDER CLASSES
  */
object TrainSoftmax {
  private val Steps = 600
  private val BatchSize = 256

  def main(arguments: Array[String]): Unit = Using.Manager { use =>
    val (folder, classes) = (Paths.get(arguments(0)), arguments(1).toLong)
    val train = NdDataset.open(folder.resolve("train"))
    val width = train.schema.get("features").shape.get(0)

    val graph = use(new Graph)
    val tf = Ops.create(graph)
    val features = tf.placeholder(classOf[TFloat32])
    val labels = tf.placeholder(classOf[TInt64])
    val weights =
      tf.variable(tf.withInitScope.zeros(tf.withInitScope.array(width, classes), classOf[TFloat32]))
    val bias = tf.variable(
      tf.withInitScope.zeros(tf.withInitScope.array(Array(classes): _*), classOf[TFloat32])
    )
    val logits = tf.math.add(tf.linalg.matMul(features, weights), bias)
    // One-hot labels, since the sparse form of this loss has no gradient in TensorFlow Java.
    val oneHot = tf.oneHot(labels, tf.constant(classes.toInt), tf.constant(1f), tf.constant(0f))
    val loss =
      tf.math.mean(tf.nn.softmaxCrossEntropyWithLogits(logits, oneHot).loss, tf.constant(0))
    val step = new Adam(graph, 0.02f).minimize(loss)
    val predicted = tf.math.argMax(logits, tf.constant(1))

    val session = use(new Session(graph))
    val batches = train.batches(BatchSize).columns("features", "label").shuffled(seed = 7)
    for (batch <- batches.epochs(1 + Steps / batches.steps))
      Using.resource(new BatchTensors(batch)) { tensors =>
        val runner = session.runner.feed(features, tensors.dense("features"))
        runner.feed(labels, tensors.dense("label")).addTarget(step).run().close()
      }

    val learned = use(session.runner.fetch(weights).fetch(bias).run())
    NdFile.save(
      folder.resolve("weights.safetensors"),
      Map("weights" -> learned.get(0), "bias" -> learned.get(1))
    )

    val test = NdDataset.open(folder.resolve("test"))
    val result = use(
      session.runner.feed(features, use(Tensors.dense(test("features")))).fetch(predicted).run()
    )
    NdDataset.write(
      folder.resolve("predictions"),
      Map[String, AnyRef]("id" -> test("id"), "prediction" -> result.get(0))
    )
    println(s"TensorFlow Java trained on ${train.rows} rows of $width features")
  }.get
}

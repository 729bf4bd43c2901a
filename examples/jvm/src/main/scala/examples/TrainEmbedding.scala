package examples

import java.nio.file.{Files, Paths}

import scala.util.Using

import ndbridge._
import ndbridge.tensorflow.{BatchTensors, Tensors}
import org.tensorflow.{Graph, Session}
import org.tensorflow.op.Ops
import org.tensorflow.types.{TFloat32, TInt64}

/** Learns a vector for each id, and predicts a 0-or-1 label from the sum of a row's last few.
  *
  * Usage: TrainEmbedding DATASET CHECKPOINT [STEPS], where `ids` are lists of int64 from 1 on, 0
  * being the padding, and `label` is float32. It stops after STEPS, and goes on from the checkpoint
  * when it is started again.
  */
object TrainEmbedding {
  private val Vocabulary = 1000
  private val Width = 8
  private val Length = 12L
  private val Epochs = 3L
  private val LearningRate = 0.02f
  private val StepsBetweenCheckpoints = 100

  def main(arguments: Array[String]): Unit = Using.Manager { use =>
    val (dataset, checkpoint) = (NdDataset.open(arguments(0)), Paths.get(arguments(1)))
    val mostSteps = arguments.lift(2).fold(Int.MaxValue)(_.toInt)
    val isResumed = Files.exists(checkpoint)
    val saved = if (isResumed) NdFile.load(checkpoint) else untrained

    val graph = use(new Graph)
    val tf = Ops.create(graph)
    val ids = tf.placeholder(classOf[TInt64])
    val labels = tf.placeholder(classOf[TFloat32])
    def variable(name: String) = tf.variable(
      tf.withInitScope.constantOf(use(Tensors.dense(saved(name), classOf[TFloat32])))
    )
    val (embedding, head) = (variable("embedding"), variable("head"))

    val vectors = tf.gather(embedding, ids, tf.constant(0))
    val isId = tf.dtypes.cast(tf.math.greater(ids, tf.constant(0L)), classOf[TFloat32])
    val pooled = tf.sum(tf.math.mul(vectors, tf.expandDims(isId, tf.constant(2))), tf.constant(1))
    val logits = tf.sum(tf.math.mul(pooled, head), tf.constant(1))
    val loss =
      tf.sum(tf.math.sub(tf.math.softplus(logits), tf.math.mul(labels, logits)), tf.constant(0))
    val gradients = tf.gradients(loss, java.util.List.of(vectors, head))
    val changes =
      Seq(0, 1).map(i => tf.math.mul(gradients.dy[TFloat32](i), tf.constant(LearningRate)))
    // Both gradients are worked out before either variable changes.
    val afterwards = tf.withControlDependencies(changes: _*)
    val updates =
      Seq(afterwards.scatterSub(embedding, ids, changes(0)), afterwards.assignSub(head, changes(1)))

    val session = use(new Session(graph))
    // One file holds the weights and the position, and is replaced in one step, so they agree.
    def save(last: Batch): Unit =
      Using.resource(session.runner.fetch(embedding).fetch(head).run()) { weights =>
        val state = Map[String, Any](
          "embedding" -> weights.get(0),
          "head" -> weights.get(1),
          "position" -> last.checkpoint()
        )
        NdFile.save(checkpoint, state)
      }

    val batches = dataset.batches(32).columns("ids", "label").shuffled(seed = 7).epochs(Epochs)
    val rest = if (isResumed) batches.resume(saved.strings("position").getObject()) else batches
    var steps, rows = 0L
    for (batch <- rest.iterator().take(mostSteps)) {
      Using.resource(new BatchTensors(batch)) { tensors =>
        val recent = batch("ids").padded(Length, 0, Truncate.LEFT)
        val runner = session.runner.feed(ids, tensors.dense(recent))
        updates.foreach(runner.addTarget(_))
        runner.feed(labels, tensors.dense("label")).run().close()
      }
      steps += 1
      rows += batch.rows
      val isLast = steps == rest.steps || steps == mostSteps
      if (isLast || steps % StepsBetweenCheckpoints == 0) save(batch)
    }
    println(s"Trained on $rows rows in $steps steps")
  }.get

  private def untrained: NdData = {
    val random = new java.util.Random(0)
    def small = Array.fill(Width)(0.1f * random.nextGaussian().toFloat)
    val embedding = Array.fill(Vocabulary)(small)
    NdData.of(Map[String, Any]("embedding" -> embedding, "head" -> small))
  }
}
